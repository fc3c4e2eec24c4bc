"""Changes that no assignment or call shows: by C++'s operators, and to Python's modules."""

import re
from collections.abc import Sequence

from tilescope.syntax import tree
from tilescope.syntax.tree import Node

_OPERATOR = re.compile(r"\boperator\s*+([-+*/%^&|<>=!,]{1,3})\s*+\(([^()]{0,999}+)\)")
_REFERENCE = re.compile(r"(?:^|,)(?:(?!\bconst\b)[^,&])*+&")
_INPUT_STREAM = re.compile(r"\b(?:cin|i?(?:string|f)stream|istream)\b(?!>)")


def changing_operators(statements: Sequence[Node]) -> set[str]:
    """The symbols of which some overload takes an operand by a reference that is not const."""
    found = set()
    for text in {node.span.text for node in statements}:
        overloads = _OPERATOR.findall(text) if "operator" in text else []
        # A printer takes its stream so, and that holds nothing of ours.
        taken = ((symbol, re.sub(r"^[^,]*ostream[^,]*", "", own)) for symbol, own in overloads)
        found |= {symbol for symbol, parameters in taken if _REFERENCE.search(parameters)}
        found |= {">>"} if _INPUT_STREAM.search(text) else set()
    return found


def patches(statements: Sequence[Node]) -> dict[str, Node]:
    """The attributes of imported modules that the text assigns, and where."""
    nodes = list(tree.walk(*statements))
    imported = {node.name for node in nodes if isinstance(node, tree.Namespace)}
    found: dict[str, Node] = {}
    for node in nodes:
        match node:
            case (
                tree.Store(target=tree.Member(base=module, name=name))
                | tree.Call(
                    base=tree.Name(name="setattr"),
                    arguments=(module, tree.Constant(value=str(name)), _),
                )
            ) if tree.root(module) in imported:
                found[name] = node
    return found
