"""How one kernel is launched: what the user gave, then what the input says, and nothing else."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from tilescope.errors import Error, Missing, did_you_mean, quoted
from tilescope.jobs.kernel.options import MOST_THREADS, KernelOptions, Sizes
from tilescope.kernels.compiled import Compiled, CompiledEntry, KnownLaunch
from tilescope.kernels.trace import Launch, Trace

_ARGUMENT = re.compile(r"(.*?)(?:\s*\+\s*([0-9]{1,6}))?", re.DOTALL)

Kernel = TypeVar("Kernel")


class Runnable(NamedTuple):
    """What a kernel's own code says about it."""

    parameters: Sequence[str]
    required_block: Sizes | None
    most_threads: int | None
    is_flat: bool
    """It reads only the x of its thread index, so the shape of its block does not matter."""
    run: Callable[[Launch], Trace]


def reader(compiled: Compiled) -> Callable[[str], Runnable]:
    """Reads the text once, for all its kernels."""
    return (_ptx if compiled.isa == "ptx" else _amdgcn)(compiled.text)


def _ptx(text: str) -> Callable[[str], Runnable]:
    from tilescope.kernels.ptx.read import read_module
    from tilescope.kernels.ptx.run import trace_kernel

    module = read_module(text)

    def runnable(symbol: str) -> Runnable:
        kernel = _found(module.kernels.get(symbol), symbol)
        code = (s.operands for f in (kernel, *module.functions.values()) for s in f.statements)
        is_flat = not any(re.search(r"%n?tid\.[yz]", operands) for operands in code)
        return Runnable(
            [""] * len(kernel.params), kernel.required_block, kernel.most_threads, is_flat,
            lambda launch: trace_kernel(module, symbol, launch),
        )  # fmt: skip

    return runnable


def _amdgcn(text: str) -> Callable[[str], Runnable]:
    from tilescope.kernels.amdgcn.read import read_assembly
    from tilescope.kernels.amdgcn.run import trace_assembly

    module = read_assembly(text)

    def runnable(symbol: str) -> Runnable:
        kernel = _found(module.kernels.get(symbol), symbol)
        by_triton = any(file.endswith(".py") for file in module.files.values())
        # Any other kernel with no launch bounds is marked with the most that a block may have.
        most = kernel.most_threads if by_triton or kernel.most_threads != MOST_THREADS else None
        is_flat = by_triton or not kernel.settings.get("system_vgpr_workitem_id")
        return Runnable(
            [parameter.name for parameter in kernel.parameters], kernel.required_block, most,
            is_flat, lambda launch: trace_assembly(module, symbol, launch),
        )  # fmt: skip

    return runnable


def _found(kernel: Kernel | None, symbol: str) -> Kernel:
    if kernel is None:
        raise Error(f"the compiled text has no kernel {quoted(symbol)}")
    return kernel


def names_of(entry: CompiledEntry, code: Runnable) -> tuple[str, ...]:
    own = [parameter.name for parameter in entry.parameters][: len(code.parameters)]
    return (*own, *code.parameters[len(own) :])


def position_of(key: str, names: Sequence[str]) -> tuple[int, int] | None:
    """The parameter and the byte in it that a key of `--arg` means."""
    found = _ARGUMENT.fullmatch(key)
    assert found, "every part is optional"
    name, offset = found[1], int(found[2] or 0)
    if re.fullmatch("[0-9]{1,6}", name):
        return (int(name), offset) if int(name) < len(names) else None
    return (names.index(name), offset) if name and name in names else None


def no_such_argument(key: str, names: Sequence[str]) -> Error:
    known = [name for name in dict.fromkeys(names) if name]
    listed = f"there are {', '.join(known)}" if known else "give it by its position, from 0"
    return Error(f"no parameter is {quoted(key)}", hint=did_you_mean(key, known) or listed)


def launch_of(
    entry: CompiledEntry, code: Runnable, options: KernelOptions
) -> tuple[Launch, list[str]]:
    """Also sentences on where its parts came from."""
    known, names = entry.launch, names_of(entry, code)
    block, origin = _block(entry, code, options)
    if math.prod(block) > (most := min(code.most_threads or MOST_THREADS, MOST_THREADS)):
        raise Error(f"{entry.name} takes at most {most:,} threads, not {math.prod(block):,}")
    if code.required_block not in (None, block):
        raise Error(f"{entry.name} was compiled for a block of {sizes_text(code.required_block)}")
    notes = [f"the block is {sizes_text(block)}, from {origin}"] * bool(origin)
    if known.block not in (None, block):
        notes.append(f"the block is as given, though {known.origin} has {sizes_text(known.block)}")
        known = KnownLaunch()  # Its grid and arguments belong to another block.
    places = {key: position_of(key, names) for key in options.args}
    given = {place: options.args[key] for key, place in places.items() if place}
    taken = {(at, 0): v for at, v in known.args.items() if (at, 0) not in given and at < len(names)}
    shared = known.shared_bytes if options.shared_bytes is None else options.shared_bytes
    launch = Launch(block, options.grid or known.grid, taken | given, shared, names)
    if taken:
        values = ", ".join(f"{launch.name_of(at)} = {value:,}" for (at, _), value in taken.items())
        notes.append(f"{values}, from {known.origin}")
    return launch, notes


def _block(entry: CompiledEntry, code: Runnable, options: KernelOptions) -> tuple[Sizes, str]:
    if options.block:
        return options.block, ""
    if entry.launch.block:
        return entry.launch.block, entry.launch.origin
    if code.required_block:
        return code.required_block, "the compiled code"
    if code.most_threads and code.is_flat:
        return (code.most_threads, 1, 1), "the kernel's launch bounds"
    bounds = f"; its launch bounds allow {code.most_threads} threads, but give no shape"
    hint = "give it, for example --block 256 or --block 32,8"
    if len(entry.launch.blocks) > 1:
        seen = " or ".join(f"--block {sizes_text(block)}" for block in entry.launch.blocks[:4])
        hint = f"its launches differ, so choose: {seen}"
    elif entry.place and not entry.launch.origin and entry.place.file.endswith(("h", ".hpp")):
        hint += ", or check the file that launches it"
    message = f"the block of {entry.name} is not known" + bounds * bool(code.most_threads)
    raise Missing(message, hint=hint, option="block")


def sizes_text(sizes: Sequence[int] | None) -> str:
    """As `--block` takes them."""
    return re.sub("(,1)+$", "", ",".join(map(str, sizes or ())))
