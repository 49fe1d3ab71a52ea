"""The one exception for faults in what the user gave."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or corpus cannot be used. The message names it and the cause."""


def printable(text: str) -> str:
    """Text without control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items joined by commas for a message, cut short after `most`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
