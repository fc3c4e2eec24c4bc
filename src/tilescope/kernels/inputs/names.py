"""Kernels' names: plain ones from symbols, and the kernels that a user's name means.

>>> plain_name("_ZN2ns4gemmILi128ELb1EfEEvPT1_"), plain_name("transpose")
('ns::gemm<128, true, float>', 'transpose')
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tilescope.errors import Error, Missing, did_you_mean, quoted
from tilescope.kernels.compiled import CompiledEntry, UnreadableKernel

_TYPES = {
    "b": "bool",
    "c": "char",
    "a": "signed char",
    "h": "unsigned char",
    "s": "short",
    "t": "unsigned short",
    "i": "int",
    "j": "unsigned",
    "l": "long",
    "m": "unsigned long",
    "x": "long long",
    "y": "unsigned long long",
    "f": "float",
    "d": "double",
    "v": "void",
    "DF16_": "_Float16",
    "DF16b": "__bf16",
}
_ARGUMENT = re.compile(rf"L([a-z])(n?)(\d+)E|({'|'.join(_TYPES)})")
_LENGTH = re.compile(r"L?(\d{1,4})")
_MOST_LISTED = 30


def _word(symbol: str, at: int) -> tuple[str, int] | None:
    """The counted word at `at`, and where it ends."""
    found = _LENGTH.match(symbol, at)
    end = found.end() + int(found[1]) if found else 0
    return (symbol[found.end() : end], end) if found and found.end() < end <= len(symbol) else None


def plain_name(symbol: str) -> str:
    """Of Itanium's mangling this reads names, numbers and simple types. The rest shows as `...`."""
    if not symbol.startswith("_Z"):
        return symbol
    nested = symbol.startswith("_ZN")
    path: list[str] = []
    at = 2 + nested
    while (nested or not path) and (word := _word(symbol, at)):
        path, at = [*path, word[0]], word[1]
    name = "::".join(part for part in path if not part.startswith(("_GLOBAL__N", "_INTERNAL_")))
    if not name or symbol[at : at + 1] != "I":
        return name or symbol
    arguments, at = [], at + 1
    while symbol[at : at + 1] != "E":
        if found := _ARGUMENT.match(symbol, at):
            number = "-" * bool(found[2]) + (found[3] or "")
            truth = found[1] == "b" and ("false" if number == "0" else "true")
            arguments.append(truth or number or _TYPES[found[4]])
            at = found.end()
        elif symbol[at : at + 1] != "L" and (word := _word(symbol, at)):
            arguments.append(word[0])
            at = word[1]
        else:
            arguments.append("...")
            break
        if symbol[at : at + 1] == "I":
            arguments[-1] += "<...>"
            break
    return f"{name}<{', '.join(arguments)}>"


def bare_name(name: str) -> str:
    """Without namespaces and template arguments."""
    return _without_arguments(plain_name(name.strip())).rpartition("::")[2].strip()


def _without_arguments(name: str) -> str:
    return re.split("[<@]", name)[0]


def told_apart(entries: Sequence[CompiledEntry]) -> Iterator[CompiledEntry]:
    """Overloads, and instances whose types are not spelled out, become `name@1`, `name@2`."""
    times, seen = Counter(entry.name for entry in entries), Counter[str]()
    for entry in entries:
        seen[entry.name] += 1
        yield replace(entry, name=entry.name + f"@{seen[entry.name]}" * (times[entry.name] > 1))


def is_called(entry: CompiledEntry, asked: str) -> bool:
    name, wanted = ("::" + "".join(text.split()).removeprefix("::") for text in (entry.name, asked))
    forms = name, name.partition("@")[0], _without_arguments(name)
    return entry.symbol == asked or any(form.endswith(wanted) for form in forms)


def chosen(entries: Sequence[CompiledEntry], asked: str | None) -> tuple[CompiledEntry, ...]:
    entries = list(told_apart(entries))
    found = tuple(entry for entry in entries if asked is None or is_called(entry, asked))
    if asked is not None and not found:
        raise no_such_kernel(asked, [entry.name for entry in entries])
    return found


def no_such_kernel(asked: str, names: Sequence[str]) -> Error:
    listed = f"; {_listed(names)}" if names else ""
    return Error(f"no kernel is called {quoted(asked)}{listed}", hint=did_you_mean(asked, names))


def none_checked(failures: Sequence[UnreadableKernel]) -> Error:
    """The first error that no flag mends, or else the first, with the names of all."""
    error = min((one.error for one in failures), key=lambda error: isinstance(error, Missing))
    if len(failures) > 1:
        listed = f"none could be checked, and {_listed([one.name for one in failures])}"
        error.hint = "; ".join(filter(None, [error.hint, listed]))
    return error


def _listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return f"the kernels are {', '.join(names[:_MOST_LISTED])}{more}"
