"""Tables as LaTeX with booktabs."""

from collections.abc import Sequence

from serjax.studies.layout import Table

_ESCAPES = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},  # After \\, these would be read as its arguments.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs}
\usepackage{caption}
\captionsetup{labelformat=empty}
\begin{document}
"""


def escape(text: str) -> str:
    """Text that LaTeX prints as it is. Letters beyond Latin, which pdfLaTeX refuses, become their code points."""
    plain = "".join(c if c.isprintable() and _is_typeset(c) else f"<U+{ord(c):04X}>" for c in text)
    return plain.translate(_ESCAPES)


def _is_typeset(letter: str) -> bool:
    return ord(letter) < 0x17F and letter not in "ĦħĸĿŀŉŦŧ"


def tabular(table: Table) -> str:
    """The table's body alone, to `\\input` into a paper's own table environment."""

    def line(cells: Sequence[str]) -> str:
        if len(cells) == 1:
            return rf"\addlinespace \multicolumn{{{len(table.columns)}}}{{l}}{{\emph{{{escape(cells[0])}}}}} \\"
        return " & ".join(escape(cell.strip()) for cell in cells) + r" \\"

    lines = [
        rf"\begin{{tabular}}{{{'l' * table.text_columns}{'r' * (len(table.columns) - table.text_columns)}}}",
        r"\toprule",
    ]
    if table.groups:
        lines.append(
            " & ".join(rf"\multicolumn{{{span}}}{{c}}{{{escape(label)}}}" for label, span in table.groups) + r" \\"
        )
        first = 1
        for label, span in table.groups:
            lines += [rf"\cmidrule(lr){{{first}-{first + span - 1}}}"] * bool(label)
            first += span
    lines += [line(table.columns), r"\midrule", *map(line, table.rows), r"\bottomrule"]
    if table.footer:
        lines.append(line([table.footer]))
    return "\n".join([*lines, r"\end{tabular}", ""])


def document(tables: Sequence[Table], paragraphs: Sequence[str]) -> str:
    """A document that compiles on its own, with the protocol and every table."""
    parts = [rf"\noindent {escape(text)}\par\medskip" for text in paragraphs]
    for table in tables:
        caption = rf"\captionof{{table}}{{{escape(table.title)}}}"
        parts.append(
            rf"\noindent\begin{{minipage}}{{\linewidth}}\centering\small{caption}"
            + f"\n{tabular(table)}"
            + r"\end{minipage}\bigskip"
        )
    return _PREAMBLE + "\n\n".join(parts) + "\n\\end{document}\n"
