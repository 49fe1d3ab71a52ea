"""Fitting a table into a given width: by stacking intervals, then wrapping text, then continuing the columns below."""

import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from serjax.studies.layout import Table

_LONGEST_TEXTS = (60, 48, 40, 34, 28, 24, 20, 16, 12)


class Block(NamedTuple):
    """Some of a table's columns, with one line of text a row. A row of one cell is a heading."""

    groups: list[tuple[str, int]]
    head: list[list[str]]
    body: list[list[str]]

    def widths(self, measure: Callable[[str], float]) -> list[float]:
        return [max(map(measure, column)) for column in zip(*(row for row in (*self.head, *self.body) if len(row) > 1))]


class Page(NamedTuple):
    """How wide a text is, the least room between columns, and the width that there is."""

    measure: Callable[[str], float]
    gap: float
    width: float

    def holds(self, block: Block) -> bool:
        widths = block.widths(self.measure)
        return sum(widths) + self.gap * (len(widths) - 1) <= self.width

    def wrapped(self, text: str) -> list[str]:
        by_length = (_wrap(text, length) for length in (len(text) + 1, *_LONGEST_TEXTS))
        return next((lines for lines in by_length if max(map(self.measure, lines)) <= self.width), [text])


def in_one_block(table: Table, page: Page) -> Block | None:
    return next(filter(page.holds, _layouts(table, page, range(len(table.columns)))), None)


def narrowed(table: Table, page: Page) -> list[Block]:
    """The fewest blocks that fit. Each repeats the columns of text, and none parts a group of columns."""
    text, count = list(range(table.text_columns)), len(table.columns)
    edges = [edge for edge in itertools.accumulate(span for _, span in table.groups) if edge > len(text)]
    edges, first = edges or list(range(len(text) + 1, count + 1)) or [count], len(text)
    blocks: list[Block] = []
    while edges:
        tries = ((edge, block) for edge in edges[::-1] for block in _layouts(table, page, [*text, *range(first, edge)]))
        for last, block in tries:  # noqa: B007  If none fits, the narrowest stands.
            if page.holds(block):
                break
        first, edges, blocks = last, [edge for edge in edges if edge > last], [*blocks, block]
    return blocks


def _wrap(text: str, length: int) -> list[str]:
    return [text] if len(text) <= length else textwrap.wrap(text, length, break_on_hyphens=False) or [""]


def _lines(cells: Sequence[list[str]]) -> list[list[str]]:
    return [list(line) for line in itertools.zip_longest(*cells, fillvalue="")]


def _layouts(table: Table, page: Page, columns: Sequence[int]) -> Iterator[Block]:
    """These columns, each time narrower."""
    labels = [(number, label) for number, (label, span) in enumerate(table.groups) for _ in range(span)]
    groups = [(key[1], len(list(run))) for key, run in itertools.groupby(labels[at] for at in columns if labels)]
    for is_stacked, longest in ((False, 10**6), *((True, length) for length in (10**6, *_LONGEST_TEXTS))):

        def lines(at: int, cell: str, is_stacked: bool = is_stacked, longest: int = longest) -> list[str]:
            if at < table.text_columns:
                return _wrap(cell, longest)
            return cell.replace(" [", "\n[").split("\n") if is_stacked else [cell]

        titles = [_wrap(table.columns[at], min(longest, 12 if is_stacked else longest))[::-1] for at in columns]
        body = [
            line
            for row in table.rows
            for line in (
                [[part] for part in page.wrapped(row[0])]
                if len(row) == 1
                else _lines([lines(at, row[at]) for at in columns])
            )
        ]
        yield Block(groups, _lines(titles)[::-1], body)
