"""Tables as plain text for 80 columns."""

import textwrap
from collections.abc import Sequence

from serjax.errors import printable
from serjax.reports.narrowing import Block, Page, narrowed
from serjax.studies.layout import Table

WIDTH = 80


def paragraph(text: str, bullet: str = "") -> str:
    lines = textwrap.wrap(
        text, WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False
    )
    return printable("\n".join(lines))


def format_table(table: Table, width: float = WIDTH) -> str:
    blocks = [_format_block(block, table.text_columns) for block in narrowed(table, Page(len, 1, width))]
    return printable("\n".join([paragraph(table.title), *blocks]))


def _format_block(block: Block, text_columns: int) -> str:
    widths = [int(width) for width in block.widths(len)]
    gap = next((" " * size for size in (3, 2) if sum(widths) + size * (len(widths) - 1) <= WIDTH), " ")

    def line(row: Sequence[str]) -> str:
        cells = (c.ljust(w) if at < text_columns else c.rjust(w) for at, (c, w) in enumerate(zip(row, widths)))
        return gap.join(cells).rstrip()

    over, start = [], 0
    for label, span in block.groups:
        over.append(label.center(sum(widths[start : start + span]) + len(gap) * (span - 1)))
        start += span
    rule = "-" * (sum(widths) + len(gap) * (len(widths) - 1))
    head = [gap.join(over).rstrip()] * bool(over) + [*map(line, block.head)]
    return "\n".join([rule, *head, rule, *map(line, block.body), rule])
