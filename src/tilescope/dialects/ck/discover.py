"""Tell which variables and functions of a text are layouts, without evaluating them.

One that cannot be evaluated yet must still be listed, so that asking for it names what is missing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from tilescope.dialects.ck import SIGNS
from tilescope.syntax import tree

# Wider than the vocabulary, so that a misspelt call is an error and not silently passed over.
_MAKER = re.compile(
    r"(make|transform|pad|chain)_\w*(descriptor|view|adaptor|distribution)\w*"
    r"|(transform_tensor|pad_tensor|make_naiv)\w*"
    r"|tile_distribution_encoding|TileDistributionEncoding|(Make|Get|Pad|Transform)\w*(Descriptor|Distribution)\w*"
    r"|get_(tensor|ys_to_d)_descriptor|get_static_tile_distribution_encoding|DstrEncode"
    r"|(get_)?ps_ys_to_xs_adaptor|(make_)?static_distributed_tensor|get_tile_distribution"
    r"|[ABC]Warp(Dstr|DstrEncoding|Tensor)|Make\w*(Desc(_\w+)?|Dstr|Encode|Encoding|BlockTile)"
    r"|TransposedDstrEncode|InputTileDistributionEncoding|make_transposed_distr_encode"
    r"|tile_distribution_encoding_shuffle(_t)?"
)
_MAKER_BY_NAME = re.compile(r"Make\w*(Descriptor|Distribution|Encode|Encoding)(_\w+)?")
_NOT_MAKER = re.compile(r"\w*(coordinate|buffer_view|window)\w*")
_TRANSPARENT = re.compile(r"decltype|remove_\w+_t|decay_t|conditional(_t)?")

Names = Mapping[str, list[tree.Node]]


def bound_names(statements: Iterable[tree.Node]) -> Names:
    """Everything that each name may stand for, in these statements and their branches."""
    names = defaultdict(list)
    for node in tree.statements(statements):
        if isinstance(node, tree.Bind) and node.value:
            names[node.name].append(node.value)
        elif isinstance(node, tree.Function):
            names[node.name].append(node)
    return names


class Finder:
    def __init__(self, statements: Iterable[tree.Node]) -> None:
        self.outermost = bound_names(statements)
        self._known: dict[tree.Node, bool] = {}

    def is_layout(self, node: tree.Node | None, local: Names | None = None) -> bool:
        """Whether `node`, or what it returns if it is a function, can be a layout."""
        return node is not None and tree.finish(self._search(node, (local or {}, self.outermost)))

    def _search(self, node: tree.Node, scopes: tuple[Names, ...]) -> tree.Steps[bool]:
        if node not in self._known:
            self._known[node] = False
            sources = self._sources(node, scopes)
            found = _is_called_a_maker(node) if sources else _makes_layout(node)
            for source, names in sources:
                found = found or (yield self._search(source, names))
            self._known[node] = found
        return self._known[node]

    def _sources(
        self, node: tree.Node, scopes: tuple[Names, ...]
    ) -> list[tuple[tree.Node, tuple[Names, ...]]]:
        """The expressions whose value `node` may take, each with the names that it sees."""
        match node:
            case tree.Name() | tree.Member():
                for depth, names in enumerate(scopes):
                    if node.name in names and not _is_forwarded(node):
                        return [(value, scopes[depth:]) for value in names[node.name]]
                if isinstance(node, tree.Member) and node.name == "type":
                    return [(node.base, scopes)]
            case tree.Call(base=base) | tree.Template(base=base):
                named = isinstance(base, tree.Name | tree.Member) and base.name
                sources = node.arguments if named and _TRANSPARENT.fullmatch(named) else [base]
                return [(source, scopes) for source in sources]
            case tree.Operator(symbol="?:"):
                return [(source, scopes) for source in node.operands[1:]]
            case tree.Function():
                inside = (bound_names(node.body), *scopes)
                returns = [n for n in tree.statements(node.body) if isinstance(n, tree.Return)]
                return [(statement.value, inside) for statement in returns]
        return []


def _is_called_a_maker(node: tree.Node) -> bool:
    return isinstance(node, tree.Function) and bool(_MAKER_BY_NAME.fullmatch(node.name))


def _is_forwarded(node: tree.Node) -> bool:
    """`Base::MakeDescriptor` is most likely not the `MakeDescriptor` that calls it."""
    return isinstance(node, tree.Member) and _makes_layout(node)


def _makes_layout(node: tree.Node) -> bool:
    if isinstance(node, tree.Unreadable):
        text, start, end = node.span
        return bool(re.compile(SIGNS).search(text, start, end))
    named = isinstance(node, tree.Name | tree.Member) and node.name
    return bool(named and _MAKER.fullmatch(named) and not _NOT_MAKER.fullmatch(named))
