"""The one exception for faults in what the user gave."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or corpus cannot be used. The message names it and the cause, and fits a screen."""

    def __init__(self, message: str) -> None:
        lines = [shortened(line, 600) for line in message.split("\n")]
        super().__init__(shortened("\n".join(lines if len(lines) <= 20 else [*lines[:15], "...", *lines[-4:]]), 1800))


class DivergedError(InputError, FloatingPointError):
    """A fit gave no usable model."""


def shortened(text: str, most: int) -> str:
    """Text without its middle, as a message starts with the file and ends with the cause."""
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-most // 2 :]}"


def printable(text: str) -> str:
    """Text without control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items joined by commas for a message, cut short after `most`."""
    names = [shortened(str(item), 120) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def listed(names: str | Iterable[str]) -> list[str]:
    """Names, or those between the commas of one text, each once."""
    given = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(filter(None, (name.strip() for name in given))))
