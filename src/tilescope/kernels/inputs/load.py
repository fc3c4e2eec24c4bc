"""From whatever a user brings to compiled units."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tilescope.errors import Error
from tilescope.kernels.compiled import Compiled, LoadOptions, UnreadableKernel
from tilescope.kernels.inputs import triton
from tilescope.kernels.inputs.assembly import load_assembly
from tilescope.kernels.inputs.files import plain_lines
from tilescope.kernels.inputs.kinds import kind_of
from tilescope.kernels.inputs.names import no_such_kernel

Unit = Callable[[], Sequence[Compiled | UnreadableKernel]]


def units(source: object, name: str, options: LoadOptions) -> Sequence[Unit]:
    """The work to do, for a progress bar: one unit for a text, one for each entry of a cache.

    `source` and `name` are as for `kind_of`. Only the kernels that `options.kernel` names are
    given. What leaves nothing to check raises `Error`; a failure among others does not.
    """
    kind = kind_of(source, name)
    if kind == "triton kernel":
        return [lambda: [triton.load_compiled_kernel(source, options)]]
    if kind == "triton source":
        message = "this is Triton source, and what it touches is decided when Triton compiles it"
        raise Error(message, hint=triton.HOW_TO_COMPILE)
    if isinstance(source, Path) and kind:
        paths = triton.cached_kernels(source)
        named = [path for path in paths if options.kernel in (None, path.stem)]
        if options.kernel and not named:
            raise no_such_kernel(options.kernel, [path.stem for path in paths])
        return [partial(_cache_entry, path, options) for path in named]
    if isinstance(source, str) and (kind == "ptx" or kind == "amdgcn"):
        text = plain_lines(source)
        if triton.is_cached(name):
            return [lambda: [triton.load_cached(Path(name), options, text)]]
        return [lambda: [load_assembly(text, kind, name, options)]]
    if isinstance(source, str) and kind:
        from tilescope.kernels.inputs.source.build import compile_source

        return [partial(compile_source, source, name, kind == "hip", options)]
    raise Error(f"{name or 'this'} holds no kernel: no CUDA, HIP, PTX or AMDGCN assembly")


def _cache_entry(path: Path, options: LoadOptions) -> list[Compiled | UnreadableKernel]:
    try:
        compiled = triton.load_cached(path, options)
        if not compiled.kernels:
            raise Error(f"{path} holds no kernel")
    except Error as error:
        return [UnreadableKernel(f"{path.stem} ({path.parent.name[:8]})", error)]
    return [compiled]
