"""Read a TTGIR dump, a fragment of one, a lit file, an attribute, or a printed `LinearLayout`."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise

from tilescope.core.layout import Layout
from tilescope.dialects.document import Conversion, Document, LazyLayouts, Options, Transfer
from tilescope.dialects.triton.dump import Dump
from tilescope.errors import Error, Span, TooLarge
from tilescope.syntax.mlir import Module

_PASS_HEADER = r"// -----// (IR Dump \w+ (?:\w|::){0,80})"
_KERNEL = r"tt\.func (?:public )?@([\w$.]{1,200})"
_SPLIT = r"(?m)^[ \t]*+// -----[ \t-]*+$"
_FUNCTION = r"\.func (?:\w++ )?@([\w$.]{1,200})"
_UNREAD = "unread"
_ENCODED_TYPE = r"tensor<[^\s,]{1,200}, #"
_PRINTED = ("where out dims are:", "=1 -> (", "is a size 1 dimension", "(empty layout)")


def read(text: str, options: Options) -> Document:
    if "\\n" in text and "\n" not in text.strip():
        # What a Python prompt or a JSON log shows for kernel.asm["ttgir"].
        text = text.replace("\\n", "\n").replace('\\"', '"')
    is_lit = "// -----" in text and bool(re.search(_SPLIT, text))
    if is_lit:
        kernels = _cases(text, options)
    else:
        kernels = {name: _document(d, text, options) for name, d in _last_dumps(text, options)}
    return _joined(kernels, not is_lit) if len(kernels) > 1 else kernels.popitem()[1]


def _document(dump: Dump, text: str, options: Options) -> Document:
    builders, is_function = dump.builders(), "tt.func" in text
    if dump.module.types:
        from tilescope.dialects.triton.transfers import global_accesses, movements

        conversions, transfers = movements(dump)
        return Document(
            LazyLayouts(builders), dump.main(), dump.aliases, conversions, transfers,
            target=dump.target, is_kernel=is_function or bool(conversions or transfers),
            global_accesses=global_accesses(dump), notes=dump.notes,
        )  # fmt: skip
    printed = _printed(text, options) if any(sign in text for sign in _PRINTED) else {}
    if not builders and not printed:
        raise _nothing_found(text)
    layouts, main = LazyLayouts(builders | printed), (*dump.main(), *printed)
    return Document(layouts, main, target=dump.target, is_kernel=is_function)


def _last_dumps(text: str, options: Options) -> list[tuple[str, Dump]]:
    """MLIR_ENABLE_DUMP prints before each pass. Each compilation's last before lowering."""
    headers = list(re.finditer(_PASS_HEADER, text)) if "IR Dump" in text else []
    if len(headers) < 2 or not (kernels := _compilations(text, headers)):
        return [("", Dump(Module(text), options))]
    found, bare = [], Module(text, 0, 0).text  # Comments are blanked once, not for each kernel.
    for name, (header, end) in kernels.items():
        which = f"{header[1]}, line {Span(text, *header.span()).line}"
        note = f"of {len(headers)} dumps, this is the last with layouts: {which}"
        if len(kernels) > 1:
            note = f"{name} is read from its last dump with layouts: {which}"
        found.append((name, Dump(Module(bare, header.start(), end), options, (note,))))
    return found


def _compilations(text: str, headers: list[re.Match[str]]) -> dict[str, tuple[re.Match[str], int]]:
    """An autotuner compiles one kernel many times: `matmul`, `matmul (2)` and so on."""
    kernels: dict[str, tuple[re.Match[str], int]] = {}
    times: Counter[str] = Counter()
    under_way: set[str] = set()
    ends = [header.start() for header in headers[1:]] + [len(text)]
    for header, end in zip(headers, ends, strict=True):
        function = re.compile(_KERNEL).search(text, header.end(), end)
        name = function[1] if function else ""
        if not function and kernels and text.find("llvm.func", header.end(), end) >= 0:
            under_way.clear()
        elif not re.compile(_ENCODED_TYPE).search(text, header.end(), end):
            under_way.discard(name)
        else:
            times[name] += name not in under_way
            under_way.add(name)
            kernels[name + f" ({times[name]})" * (times[name] > 1)] = header, end
    return kernels


def _cases(text: str, options: Options) -> dict[str, Document]:
    """The parts of a lit file, each under the name of its first function. They share no aliases."""
    edges = [0, *(found.start() for found in re.finditer(_SPLIT, text)), len(text)]
    bare, cases = Module(text, 0, 0).text, dict[str, Document]()
    times: Counter[str] = Counter()
    for start, end in pairwise(edges):
        function = re.compile(_FUNCTION).search(bare, start, end)
        name = function[1] if function else "part"
        try:
            dump = Dump(Module(bare, start, end), options)
            if not dump.builders():
                continue
            case = _document(dump, bare[start:end], options)
        except TooLarge:
            raise
        except Error as error:  # Many a case is wrong on purpose.
            case = Document(LazyLayouts({_UNREAD: partial(_raise, error)}))
        times[name] += 1
        cases[name + f" ({times[name]})" * (times[name] > 1)] = case
    if not cases:
        raise _nothing_found(text)
    return cases


def _raise(error: Error) -> Layout:
    raise error


def _joined(kernels: Mapping[str, Document], last_speaks: bool) -> Document:
    """Any layout can be named with its kernel, and must be where two kernels have one name.

    The last kernel's are drawn. If it `last_speaks`, as in a log, a shared name means its own.
    """
    builders: dict[str, Callable[[], Layout]] = {}
    conversions: list[Conversion] = []
    transfers: list[Transfer] = []
    aliases: dict[str, str] = {}
    times = Counter(name for own in kernels.values() for name in (*own.layouts, *own.aliases))
    times[_UNREAD] += 1
    last = list(kernels)[-1]
    for kernel, own in kernels.items():
        keys = {key: f"{kernel}: {key}" if times[key] > 1 else key for key in own.layouts}
        builders |= {keys[key]: partial(own.layouts.__getitem__, key) for key in own.layouts}
        names = {alias: keys[key] for alias, key in own.aliases.items()} | keys
        for name, key in names.items():
            is_plain = times[name] == 1 or (last_speaks and kernel == last)
            spellings = (name if is_plain else key, f"{kernel}: {name}")
            aliases |= {spelling: key for spelling in spellings if spelling != key}
        transfers += [transfer._replace(kernel=kernel) for transfer in own.transfers]
        conversions += [
            c._replace(source=keys[c.source], destination=keys[c.destination], kernel=kernel)
            for c in own.conversions
        ]
    targets = {own.target for own in kernels.values()}
    return replace(
        own, layouts=LazyLayouts(builders), main=tuple(keys[key] for key in own.main_names),
        aliases=aliases, conversions=tuple(conversions), transfers=tuple(transfers),
        target=own.target if last_speaks or len(targets) == 1 else None,
        is_kernel=any(kernel.is_kernel for kernel in kernels.values()),
        global_accesses=sum(kernel.global_accesses for kernel in kernels.values()),
        notes=tuple(dict.fromkeys(note for kernel in kernels.values() for note in kernel.notes)),
        main_is_a_guess=not last_speaks,
    )  # fmt: skip


def _printed(text: str, options: Options) -> dict[str, Callable[[], Layout]]:
    from tilescope.dialects.triton.printed import linear_layouts, with_shape

    layouts = list(linear_layouts(text))
    names = [f"layout{n + 1}" for n in range(len(layouts))] if len(layouts) > 1 else ["layout"]
    pairs = zip(names, layouts, strict=False)
    return {name: partial(with_shape, layout, options.shape) for name, layout in pairs}


def _nothing_found(text: str) -> Error:
    if found := re.search(r"\btensor<|\btt\.func\b", text):
        return Error(
            "no tensor here has a layout",
            Span(text, *found.span()),
            "Triton chooses layouts after TTIR: paste the .ttgir file, or kernel.asm['ttgir']",
        )
    start = text.find("#") if "#" in text else len(text) - len(text.lstrip())
    return Error(
        "there is no Triton layout here",
        Span(text, start, len(text)),
        "paste an attribute such as #ttg.blocked<{...}>, a .ttgir file or a printed LinearLayout",
    )
