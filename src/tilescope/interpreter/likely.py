"""What a text suggests for a name that has no value. It is only ever offered.

>>> from tilescope.syntax.cpp.statements import parse
>>> clues = Clues(parse("constexpr int n = Problem::kN;\\nstatic_assert(n == 64 || n == 32);"))
>>> clues.about("Problem::kN")
{'64': 'asserted on line 2', '32': 'asserted on line 2'}
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from tilescope.errors import Span
from tilescope.interpreter.names import written
from tilescope.syntax import tree
from tilescope.syntax.tree import Node

# The most telling first.
_KINDS = ("asserted", "passed", "the default", "set", "tested", "declared bool")
_TYPE = re.compile(r"[\w:]*(?:_t|half|float|double|bfloat16|[fF]loat\d+|Major|Enum::\w+)")
_MOST_ALIKE = 20
"""Overloads of one name, and structs of one file, that are looked at."""
_LONGEST_BODY = 100_000
_SAME = ("is_same_v", "is_same")
_STRUCT = re.compile(r"(?m)^([ \t]{0,16})(?:struct|class) +(\w+)\b\s{0,99}(?::[^;{]{0,400})?\{")
_LONGEST_HEADER = 4_000
_NEEDS_A_TYPE = re.compile(r"\b(?:typename|class)\s+\w+\s*[,>]")
_OWN_MEMBER = re.compile(r"\b(\w+)\s*=(?!\s*(?:typename +)?\w+::\1\b)|\bstruct +(\w+)")
"""As opposed to one that is passed on from another type."""


class Clues:
    def __init__(self, statements: Sequence[Node]) -> None:
        self._found: dict[str, list[tuple[str, str, Node]]] = defaultdict(list)
        self._aliases: dict[str, list[tree.Bind]] = defaultdict(list)
        self._sources: dict[str, list[Span]] = defaultdict(list)
        nodes = list(tree.walk(*statements))
        nodes += tree.walk(*(base for n in nodes if isinstance(n, tree.Struct) for base in n.bases))
        declared = {n.name: n for n in nodes if isinstance(n, tree.Function | tree.Struct)}
        self._declared, overloads = declared, defaultdict(list)
        for node in nodes:
            if isinstance(node, tree.Function | tree.Struct):
                overloads[node.name].append(node)
                del overloads[node.name][_MOST_ALIKE:]
        self.own_structs = [n.name for n in nodes if isinstance(n, tree.Struct) and not n.span.file]
        self.type_parameters = {
            p.name
            for node in [n for n in nodes if not n.span.file] or nodes
            for p in (node.template if isinstance(node, tree.Function | tree.Struct) else ())
            if p.span.text.startswith(("typename", "class"), p.span.start) and not p.variadic
        }
        self.no_numbers = {name for node in nodes for name in self._no_numbers_in(node)}
        """The last words of types, and of parameters whose type is a template's."""
        self._members: dict[str, set[str]] = defaultdict(set)
        for node in nodes:
            if isinstance(node, tree.Member) and node.separator == "::" and not node.span.file:
                self._members[tree.last_name(node.base)].add(node.name)
        assigned = {n.name for n in nodes if isinstance(n, tree.Bind) and not n.declares}
        for node in nodes:
            match node:
                case tree.Assert():
                    self._compared("asserted", node.condition)
                case tree.If():
                    self._compared("tested", node.condition)
                case tree.Operator(symbol="=="):
                    self._compared("tested", node)
                case tree.Bind(value=Node() as value) if "counter" not in node.marks:
                    self._sources[node.name].append(value.span)
                    is_placeholder = getattr(value, "value", None) == 0 and node.name in assigned
                    if value is not node.type and not is_placeholder:
                        self._add(node.name, "set" if node.declares else "tested", value)
                        self._aliases[_subject(value)].append(node)
                case tree.Function() | tree.Struct():
                    for p in (*node.template, *(getattr(node, "parameters", None) or ())):
                        self._add(p.name, "the default", p.default)
                        for truth in (0, 1) if tree.last_name(p.type) == "bool" else ():
                            self._add(p.name, "declared bool", tree.Constant(p.span, truth))
                case tree.Call() | tree.Template():
                    kind = "template" if isinstance(node, tree.Template) else "parameters"
                    lists = [
                        getattr(n, kind, None) or () for n in overloads[tree.last_name(node.base)]
                    ]
                    fitting = (each for each in lists if len(each) >= len(node.arguments))
                    wanted = min(fitting, key=len, default=())
                    names = [p.name for p in wanted if p.name != "self"]
                    given = zip(names, node.arguments, strict=False)
                    for name, value in (*given, *getattr(node, "keywords", ())):
                        self._add(name, "passed", value)

    def about(self, name: str) -> dict[str, str]:
        """Values as `-D` takes them, the likeliest first, each with where it was seen."""
        last = last_word(name)
        found = list(self._found.get(last, ()))
        # In another file, the name of an alias is as likely to be something else's.
        for alias, file in dict.fromkeys(
            (a.name, a.span.file) for a in self._aliases.get(last, ())
        ):
            found += [clue for clue in self._found.get(alias, ()) if clue[2].span.file == file]
        offers: dict[str, str] = {}
        for kind, value, node in sorted(found, key=lambda clue: _KINDS.index(clue[0])):
            offers.setdefault(value, _seen(kind, node.span))
        return offers

    def types_for(self, parameter: str, member: str, texts: Iterable[str]) -> dict[str, str]:
        """The structs that are passed for it; and, named after it, plain structs and functions."""
        offers = {v: why for v, why in self.about(parameter).items() if v in self._declared}
        if not member:
            return offers
        ending = rf"\w+{re.escape(parameter.rstrip('_'))}"
        struct = re.compile(
            rf"(>(?:\s++|//.{{0,200}}+){{0,20}}+)?\bstruct\s+({ending})\s*(?:final\s*)?([:{{])"
        )
        # Most headers are not parsed, so structs are found by how they are written.
        for text in dict.fromkeys([*(node.span.text for node in self._declared.values()), *texts]):
            found = struct.finditer(text) if parameter.rstrip("_") in text else ()
            for at in islice(found, _MOST_ALIKE):
                body = text[at.end() : at.end() + _LONGEST_BODY].partition("\n};")[0]
                if not at[1] and (at[3] == ":" or member in body):
                    offers.setdefault(at[2], _seen("declared", Span(text, *at.span())))
        for name, node in self._declared.items():
            if re.fullmatch(ending, name) and getattr(node, "parameters", None) == ():
                own = ",".join(p.name for p in node.template if not p.default)
                call = f"{name}<{own}>()" if node.template else f"{name}()"
                offers.setdefault(f"decltype({call})", _seen("declared", node.span))
        return offers

    def traits_for(
        self, parameter: str, texts: Iterable[str], may_take_types: bool
    ) -> dict[str, str]:
        """Structs with at least half of the members that the text takes from it, the most first."""
        names = (parameter, *(alias.name for alias in self._aliases.get(parameter, ())))
        wanted = set[str]().union(*(self._members.get(name, ()) for name in names))
        found = []
        for text in dict.fromkeys([*(node.span.text for node in self._declared.values()), *texts]):
            for at in islice(_STRUCT.finditer(text), _MOST_ALIKE):
                body = text[at.end() : at.end() + _LONGEST_BODY].partition(f"\n{at[1]}}};")[0]
                own = wanted.intersection(a or b for a, b in _OWN_MEMBER.findall(body))
                before = text[max(0, at.start() - _LONGEST_HEADER) : at.start()].rpartition(";")[2]
                suits = may_take_types or not _NEEDS_A_TYPE.search(before)
                if suits and own and 2 * len(own) >= len(wanted):
                    found.append((-len(own), len(body), at[2], Span(text, *at.span(2))))
        offers: dict[str, str] = {}
        for *_, name, span in sorted(found):
            offers.setdefault(name, _seen("its members are declared", span))
        return offers

    def _no_numbers_in(self, node: Node) -> Iterator[str]:
        text, _, end = node.span
        if isinstance(node, tree.Bind):
            yield tree.last_name(node.value if "type" in node.marks else node.type)
        elif isinstance(node, tree.Call) and text[end - 1 : end] == "}":
            yield tree.last_name(node.base)
        for p in (node.parameters or ()) if isinstance(node, tree.Function) else ():
            kind = p.type
            while isinstance(kind, tree.Derived):
                kind = kind.base
            if isinstance(kind, tree.Template) or tree.last_name(kind) in self.type_parameters:
                yield p.name

    def behind(self, span: Span) -> list[str]:
        """The words of a piece of the text, then those that set them, and so on."""
        words = dict.fromkeys(_words(span))
        for word in (order := list(words)):
            new = [each for at in self._sources.get(word, ()) for each in _words(at)]
            order += [each for each in dict.fromkeys(new) if each not in words]
            words |= dict.fromkeys(new)
        return order

    def _add(self, name: str, kind: str, node: Node | None) -> None:
        if isinstance(node, tree.Constant) and isinstance(node.value, int):
            self._found[name].append((kind, str(int(node.value)), node))
        elif isinstance(node, tree.Name | tree.Member) and (
            _TYPE.fullmatch(written(node)) or self._is_struct_or_enumerator(node)
        ):
            self._found[name].append((kind, written(node), node))

    def _is_struct_or_enumerator(self, node: tree.Name | tree.Member) -> bool:
        if isinstance(node, tree.Member):
            return getattr(self._declared.get(tree.last_name(node.base)), "is_enum", False)
        return (
            isinstance(found := self._declared.get(node.name), tree.Struct) and not found.template
        )

    def _compared(self, kind: str, condition: Node) -> None:
        pending = [condition]
        while pending:
            node, sides = pending.pop(), None
            if isinstance(node, tree.Operator) and node.symbol in ("&&", "||"):
                pending += reversed(node.operands)
            elif isinstance(node, tree.Member) and node.name == "value":
                pending.append(node.base)
            elif isinstance(node, tree.Operator) and node.symbol == "==":
                sides = node.operands
            elif isinstance(node, tree.Template) and tree.last_name(node) in _SAME:
                sides = node.arguments
            for name, value in (sides, sides[::-1]) if sides and len(sides) == 2 else ():
                self._add(_subject(name), kind, value)


def _seen(kind: str, span: Span) -> str:
    return f"{kind} {'in' if span.file else 'on'} {span.where.rpartition('/')[2]}"


def _words(span: Span) -> list[str]:
    return re.findall(r"[A-Za-z_]\w*", span.text[span.start : span.end])


def last_word(name: str) -> str:
    """`kN` of `Problem::kN`, and `Get` of `Get<T>()`. A `sizeof` stays whole."""
    if name.startswith("sizeof("):
        return name
    return re.split(r"::|\.", re.sub(r"<.*>|\(\)$", "", name))[-1]


def _subject(node: Node) -> str:
    if isinstance(node, tree.Template) and tree.last_name(node).startswith("remove_"):
        node = node.arguments[0] if node.arguments else node
    return node.name if isinstance(node, tree.Name | tree.Member) else ""
