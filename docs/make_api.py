"""Writes api.md from the docstrings of the public names. Run it after changing one: python docs/make_api.py"""

import ast
import re
import textwrap
from collections import defaultdict
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
PACKAGE = Path(__file__).parents[1] / "serjax"
SECTIONS = {
    "core": "Pure functions",
    "corpora": "Corpora",
    "features": "Features",
    "learners": "Learners",
    "engine": "The engine",
    "models": "Models",
    "studies": "Studies",
    "reports": "Reports",
    "errors": "The process",
    "runtime": "The process",
}
OPENING = """# API reference

Every name here is `serjax.NAME`. The pure functions are in `serjax.core` too. This page is generated from the
docstrings by `python docs/make_api.py`, and their examples run as tests.
"""


def _prose(node: ast.ClassDef | ast.FunctionDef) -> list[str]:
    paragraphs = []
    for text in (ast.get_docstring(node) or "").split("\n\n"):
        heading, _, body = text.partition("\n")
        if text.startswith(">>>"):
            text = f"```pycon\n{text}\n```"
        elif heading in ("Args:", "Attributes:"):
            text = re.sub(r"(?m)^(\w+):", r"- `\1`:", textwrap.dedent(body))
        elif heading == "Returns:":
            text = f"Returns: {textwrap.dedent(body)}"
        paragraphs.append(text)
    return [text for text in paragraphs if text]


def _declaration(opening: str, parts: list[str], closing: str) -> str:
    line = f"{opening}{', '.join(parts)}{closing}"
    wrapped = line if len(line) <= 110 else opening + "".join(f"\n    {part}," for part in parts) + f"\n{closing}"
    return f"```text\n{wrapped}\n```"


def _signature(name: str, function: ast.FunctionDef) -> str:
    arguments = function.args

    def spelled(argument: ast.arg, default: ast.expr | None) -> str:
        kind = f": {ast.unparse(argument.annotation)}" if argument.annotation else ""
        return argument.arg + kind + (f" = {ast.unparse(default)}" if default else "")

    defaults = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    parts = [spelled(*pair) for pair in zip(arguments.args, defaults) if pair[0].arg != "self"]
    if arguments.vararg or arguments.kwonlyargs:
        parts.append("*" + (spelled(arguments.vararg, None) if arguments.vararg else ""))
    parts += [spelled(*pair) for pair in zip(arguments.kwonlyargs, arguments.kw_defaults)]
    if any("property" in ast.unparse(decorator) for decorator in function.decorator_list):
        return _declaration(name, [], f": {ast.unparse(function.returns)}")
    return _declaration(
        f"{name}(", parts, ")" if function.name == "__init__" else f") -> {ast.unparse(function.returns)}"
    )


def _entry(node: ast.ClassDef | ast.FunctionDef) -> list[str]:
    if isinstance(node, ast.FunctionDef):
        return [f"### {node.name}", _signature(node.name, node), *_prose(node)]
    methods = {part.name: part for part in node.body if isinstance(part, ast.FunctionDef)}
    fields = [ast.unparse(part) for part in node.body if isinstance(part, ast.AnnAssign)]
    fields = [re.sub(r"(static\(|struct\.field\(.*default=)(.*)\)$| = field\(.*", r"\2", field) for field in fields]
    declaration = _declaration(f"{node.name}(", [field for field in fields if "ClassVar" not in field], ")")
    parts = [f"### {node.name}", _signature(node.name, methods["__init__"]) if "__init__" in methods else declaration]
    parts += _prose(node)
    for name, method in methods.items():
        if not name.startswith("_") and _prose(method):
            parts += [_signature(f"{node.name}.{name}", method), *_prose(method)]
    return parts


def reference() -> str:
    sections = defaultdict(list)
    for line in ast.parse((PACKAGE / "__init__.pyi").read_text(encoding="utf-8")).body:
        if isinstance(line, ast.ImportFrom) and line.module:
            source = (PACKAGE / f"{line.module.replace('.', '/')}.py").read_text(encoding="utf-8")
            defined = {getattr(node, "name", None): node for node in ast.parse(source).body}
            same = dict(re.findall(r"(?m)^(\w+) = (\w+)$", source))
            for name in (alias.name for alias in line.names):
                entry = [f"### {name}", f"Another name of `{same[name]}`."] if name in same else _entry(defined[name])
                sections[SECTIONS[line.module.partition(".")[0]]] += entry
    titles = dict.fromkeys(SECTIONS.values())
    return OPENING + "".join(f"\n{part}\n" for title in titles for part in (f"## {title}", *sections[title]))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
