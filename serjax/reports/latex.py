"""Tables as LaTeX with booktabs."""

from collections.abc import Sequence

from serjax.reports.narrowing import Block, Page, in_one_block, narrowed
from serjax.studies.layout import ABOVE, BELOW, Table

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
        ABOVE: r"$^\uparrow$",
        BELOW: r"$^\downarrow$",
    }
)
# In points: an 80 mm column, and the room between a table's columns.
_COLUMN, _GAP = 227, 5
# In ems, of Computer Modern at small sizes, which is wider than Times.
_LETTER_WIDTHS = {
    **dict.fromkeys("0123456789/*_abcdefghknopqrstuvxyz$?" + ABOVE + BELOW, 0.57),
    **dict.fromkeys("ijl.,:;[]!'|", 0.33),
    **dict.fromkeys("frst()- I", 0.44),
}
_OTHER_LETTERS = 0.92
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
    return _typeset(text).translate(_ESCAPES)


def _typeset(text: str) -> str:
    return "".join(c if c.isprintable() and _is_typeset(c) else f"<U+{ord(c):04X}>" for c in text)


def _is_typeset(letter: str) -> bool:
    return (ord(letter) < 0x17F and letter not in "ĦħĸĿŀŉŦŧ") or letter in (ABOVE, BELOW)


def _page(size: int) -> Page:
    return Page(lambda text: size * sum(_LETTER_WIDTHS.get(c, _OTHER_LETTERS) for c in _typeset(text)), _GAP, _COLUMN)


def tabular(table: Table) -> str:
    """The table's body alone, to `\\input` into a paper's own table environment. It fits a column of 80 mm."""
    size = next((size for size in (8, 7) if in_one_block(table, _page(size))), 8)
    blocks = "\n\\\\ \\addlinespace\n".join(_block(block, table) for block in narrowed(table, _page(size)))
    setting = rf"\fontsize{{{size}}}{{{size + 1.5}}}\selectfont\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}"
    return f"{{{setting}%\n\\begin{{tabular}}{{@{{}}c@{{}}}}\n{blocks}\n\\end{{tabular}}}}\n"


def _block(block: Block, table: Table) -> str:
    count = len(block.head[0])

    def line(cells: Sequence[str]) -> str:
        if len(cells) == 1:
            return rf"\addlinespace[2pt] \multicolumn{{{count}}}{{@{{}}l@{{}}}}{{\emph{{{escape(cells[0])}}}}} \\"
        return " & ".join(escape(cell.strip()) for cell in cells) + r" \\"

    lines = [
        rf"\begin{{tabular}}{{@{{}}{'l' * table.text_columns}{'r' * (count - table.text_columns)}@{{}}}}",
        r"\toprule",
    ]
    if block.groups:
        labels = [
            rf"\multicolumn{{{span}}}{{c}}{{{escape(label)}}}" if label else " & " * (span - 1)
            for label, span in block.groups
        ]
        lines.append(" & ".join(labels) + r" \\")
        first = 1
        for label, span in block.groups:
            lines += [rf"\cmidrule(lr){{{first}-{first + span - 1}}}"] * bool(label)
            first += span
    lines += [*map(line, block.head), r"\midrule", *map(line, block.body), r"\bottomrule"]
    return "\n".join([*lines, *[line([table.footer])] * bool(table.footer), r"\end{tabular}"])


def document(tables: Sequence[Table], paragraphs: Sequence[str]) -> str:
    """A document that compiles on its own, with the protocol and every table."""
    parts = [rf"\noindent {escape(text)}\par\medskip" for text in paragraphs]
    for table in tables:
        caption = rf"\captionof{{table}}{{{escape(table.title)}}}"
        parts.append(
            rf"\noindent\begin{{minipage}}{{\linewidth}}\centering{caption}"
            + f"\n{tabular(table)}"
            + r"\end{minipage}\bigskip"
        )
    return _PREAMBLE + "\n\n".join(parts) + "\n\\end{document}\n"
