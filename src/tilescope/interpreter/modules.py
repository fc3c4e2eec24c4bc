"""Follow Python's imports to the modules beside a file, or under -I.

Of a module, only what the importer names is run, with whatever that uses.

>>> modules = imported("import cutlass.utils.hopper_helpers as h\\nfrom quack import (a, b as c)")
>>> modules["h"], modules["c"]
('cutlass.utils.hopper_helpers', 'quack.b')
"""

import re
from collections.abc import Iterator
from pathlib import Path

from tilescope import limits
from tilescope.errors import Error, HeaderText, TooLarge
from tilescope.interpreter.reading import READING
from tilescope.syntax import tree
from tilescope.syntax.paste import decoded, plain_characters
from tilescope.syntax.python.statements import parse

_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(?P<package>[\w.]+)[ \t]+)?import[ \t]+(?P<names>\([^()]*\)|[^\n;]*)",
    re.M,
)
_MOST_MODULES = 32


def imported(text: str) -> dict[str, str]:
    """The full name of each thing that `text` imports."""
    found = {}
    for statement in _IMPORT.finditer(text):
        names = re.sub(r"#.*", "", statement["names"])
        for name, alias in re.findall(r"([\w.]+)(?:\s+as\s+(\w+))?", names):
            if not (statement[0][0].isspace() and (alias or name) in found):  # As after `except`.
                package = statement["package"] or ""
                found[alias or name] = f"{package}.{name}" if package.strip(".") else package + name
    return found


class _Module:
    def __init__(self, text: str, folder: Path | None) -> None:
        self.text, self.folder, self.variable = text, folder, tree.hidden_name()
        self.wanted: set[str] = set()
        """The names that others take from it."""
        self.links: dict[str, tuple[_Module, str]] = {}
        """What each of its imports that is followed stands for: a module, and a name in that."""


class Modules:
    def __init__(self, text: str, known: str) -> None:
        """`known` is a pattern for the packages that the vocabulary models, which are not read."""
        self._known = re.compile(known)
        reading = READING.get()
        own, *others = reading.folders if reading else [None]
        self._folders = [folder for folder in others if folder]
        self._main = _Module(text, own)
        self._by_path: dict[Path, _Module] = {}
        self._order: list[_Module] = []
        """Each after those that it imports."""
        if own or others:
            self._follow(self._main)

    @property
    def texts(self) -> list[str]:
        return [module.text for module in (self._main, *self._order)]

    def linked(self, statements: tuple[tree.Node, ...]) -> tuple[tree.Node, ...]:
        """`statements`, after a namespace for each module."""
        spaces = []
        for module in self._order if statements else ():
            try:
                body = _needed(_with_links(module, parse(module.text)), module.wanted)
            except TooLarge:
                raise
            except Error:
                body = ()  # What it defines then has no value.
            if any(isinstance(n, tree.Unknown) and n.mentions is None for n in tree.walk(*body)):
                body = ()  # It could change any name, so it is better left as unseen code.
            spaces.append(tree.NamespaceBody(statements[0].span, module.variable, body))
        return (*spaces, *_with_links(self._main, statements))

    def _follow(self, importer: _Module) -> None:
        members = set(re.findall(r"(?<![\w.])(\w++)\.(\w+)", importer.text))
        for alias, dotted in imported(importer.text).items():
            if self._known.match(dotted) or "." in alias:
                continue
            for path, name in self._candidates(dotted, importer.folder):
                used = {name} if name else {member for owner, member in members if owner == alias}
                if used and (module := self._opened(path)):
                    module.wanted |= used
                    importer.links[alias] = module, name
                    break

    def _candidates(self, dotted: str, own: Path | None) -> Iterator[tuple[Path, str]]:
        """A module of that name, or a name in one. A package may be above the importer."""
        parts = [part for part in dotted.split(".") if part]
        near = [own.resolve(), *own.resolve().parents] if own else []
        if dots := len(dotted) - len(dotted.lstrip(".")):
            folders = near[dots - 1 : dots]
        else:
            above = [folder.parent for folder in near if [folder.name] == parts[:1]]
            folders = [*near[:1], *above, *self._folders]
        for folder in folders if parts else ():
            yield folder.joinpath(*parts[:-1], f"{parts[-1]}.py"), ""
            if len(parts) > 1:
                yield folder.joinpath(*parts[:-2], f"{parts[-2]}.py"), parts[-1]

    def _opened(self, path: Path) -> _Module | None:
        try:
            if (real := path.resolve()) in self._by_path or len(self._by_path) >= _MOST_MODULES:
                return self._by_path.get(real)
            if not path.is_file() or path.stat().st_size > limits.CODE_CHARACTERS:
                return None
            text = HeaderText(plain_characters(decoded(path.read_bytes())), path.name)
        except (OSError, Error):
            return None
        self._by_path[real] = module = _Module(text, path.parent)
        self._follow(module)
        self._order.append(module)
        return module


def _with_links(module: _Module, statements: tuple[tree.Node, ...]) -> tuple[tree.Node, ...]:
    """Each import that is followed is an assignment: in its place, or after its `try`."""

    def link(alias: str, at: tree.Node) -> tree.Bind:
        span = at.span._replace()  # Statements that share a span are one assignment.
        source, name = module.links[alias]
        value: tree.Node = tree.Name(span, source.variable)
        return tree.Bind(span, alias, tree.Member(span, value, ".", name) if name else value)

    # All come first too, for the imports inside functions.
    linked: list[tree.Node] = [link(alias, x) for x in statements[:1] for alias in module.links]
    for each in statements:
        is_link = isinstance(each, tree.Namespace) and each.name in module.links
        linked.append(link(getattr(each, "name", ""), each) if is_link else each)
        text, start, end = each.span
        if isinstance(each, tree.Unknown) and text.startswith("try", start):
            statement = text[start : max(end, text.find("except", start))]
            linked += [link(alias, each) for alias in imported(statement) if alias in module.links]
    return tuple(linked)


def _needed(statements: tuple[tree.Node, ...], wanted: set[str]) -> tuple[tree.Node, ...]:
    """Without the functions and classes that nothing `wanted` uses."""
    defined = [each for each in statements if isinstance(each, tree.Function | tree.Struct)]
    unused, names = set(defined), wanted | tree.names(*(x for x in statements if x not in defined))
    while used := [each for each in unused if each.name in names]:
        unused.difference_update(used)
        names |= tree.names(*used)
    return tuple(each for each in statements if each not in unused)
