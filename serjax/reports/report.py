"""A run's report: LaTeX tables, figures, and one self-contained HTML page."""

import base64
from pathlib import Path

import jinja2

from serjax.reports import latex
from serjax.reports.drawing import render
from serjax.reports.tables import legend, result_tables
from serjax.studies.catalogue import study_named
from serjax.studies.caveats import caveats_of, titled
from serjax.studies.results import Results


def report_files(results: Results) -> dict[str, bytes]:
    """The contents of each file of the report, by its path in the output folder."""
    study = study_named(results.study)
    tables, caveats = result_tables(results), caveats_of(results.run)
    warnings = [caveat.warning for caveat in caveats]
    paragraphs = [*warnings, f"{results.run['protocol']} {legend(results)}", *results.notes]
    files = {f"tables/{table.name}.tex": latex.tabular(table).encode() for table in tables}
    files["tables.tex"] = latex.document(tables, paragraphs).encode()
    template = jinja2.Template(
        Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8"), autoescape=True
    )
    figures = []
    for chart in study.charts(results):
        images = render(chart, "; ".join(caveat.phrase for caveat in caveats).upper())
        files |= {f"{chart.name}.{suffix}": content for suffix, content in images.items()}
        figures.append((chart.caption, base64.b64encode(images["png"]).decode()))
    title = f"{study.title}: {', '.join(corpus['name'] for corpus in results.run['corpora'])}"
    page = template.render(
        title=titled(title, caveats),
        warnings=warnings,
        run=results.run,
        legend=legend(results),
        notes=results.notes,
        tables=tables,
        figures=figures,
    )
    return files | {"report.html": page.encode()}
