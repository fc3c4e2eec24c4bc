"""Find the layouts that Python source makes, at any depth of a kernel's nested functions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.naming import uniquely_named
from tilescope.dialects.tilelang.forward import ForwardMap
from tilescope.dialects.tilelang.swizzles import TileBuffer
from tilescope.dialects.tilelang.vocabulary import MAKERS, METHODS, vocabulary
from tilescope.errors import Error, Span, located
from tilescope.interpreter.program import Binding, describe, run
from tilescope.syntax import tree


class _Site(NamedTuple):
    label: str
    node: tree.Node
    buffer: tree.Node | None = None
    """What `T.annotate_layout` gives it to."""


def read_source(text: str, options: Options) -> Document:
    program = run(text, vocabulary(options), "python", options.defines)
    sites = list(_sites(program.statements))
    bindings = program.in_place([node for s in sites for node in (s.node, s.buffer) if node])
    named = uniquely_named((site.label, site) for site in sites if site.node in bindings)
    if not named:
        hint = "paste a T.Fragment, a T.Layout, a swizzle function's call, or what TileLang printed"
        raise Error("there is no TileLang layout in the text", Span(text, 0, len(text)), hint)
    builders = {name: partial(_layout, site, bindings) for name, site in named.items()}
    main = [name for name, site in named.items() if site.buffer] or list(named)[-1:]
    return Document(LazyLayouts(builders), tuple(main))


def _called(node: tree.Node) -> str:
    base = node.base if isinstance(node, tree.Call) else None
    return base.name if isinstance(base, tree.Name | tree.Member) else ""


def _sites(statements: Sequence[tree.Node]) -> Iterator[_Site]:
    """By their spelling, so that one which cannot be evaluated is still listed, with its error."""
    makers, variables = set(MAKERS), set[str]()
    labels: dict[tree.Node, str] = {}
    taken: set[tree.Node] = set()

    def is_layout(node: tree.Node) -> bool:
        while _called(node) in METHODS and isinstance(
            member := tree.children(node)[0], tree.Member
        ):
            node = member.base
        return _called(node) in makers or (isinstance(node, tree.Name) and node.name in variables)

    for node in tree.walk(*statements):
        found = []
        if node in taken:
            continue
        if isinstance(node, tree.Namespace) and node.original in MAKERS:
            makers.add(node.name)
        elif isinstance(node, tree.Function):
            for inner in tree.statements(node.body):
                if isinstance(inner, tree.Return):
                    labels[inner.value] = node.name or "layout"
        elif isinstance(node, tree.Bind) and node.value and is_layout(node.value):
            labels[node.value] = node.name
            variables.add(node.name)
        elif isinstance(node, tree.Return) and is_layout(node.value):
            makers.add(labels.get(node.value, "Layout"))
        elif _called(node) == "annotate_layout":
            found = list(_annotations(node))
        elif isinstance(node, tree.Call) and is_layout(node):
            found = [_Site(labels.get(node, "layout"), node)]
        taken.update(tree.walk(*(site.node for site in found)))
        yield from found


def _annotations(call: tree.Node) -> Iterator[_Site]:
    for argument in tree.children(call):
        if isinstance(argument, tree.Display) and argument.kind == "dict":
            for buffer, value in zip(argument.items[::2], argument.items[1::2], strict=True):
                label = buffer.name if isinstance(buffer, tree.Name) else "layout"
                yield _Site(label, value, buffer)


def _layout(site: _Site, bindings: Mapping[tree.Node, Binding]) -> Layout:
    binding = bindings[site.node]
    with located(binding.span):
        if not isinstance(forward := binding.value(), ForwardMap):
            raise Error(f"this is {describe(forward)}, not a Layout or a Fragment")
        layout = forward.layout()
    with suppress(Error):  # A layout needs no dtype, so its buffer may be unknown.
        bound = bindings.get(site.buffer) if site.buffer else None
        if bound and isinstance(buffer := bound.value(), TileBuffer):
            return replace(layout, dtype=buffer.dtype)
    return layout
