"""Whether a source is checked as a kernel, or still read for its tiles."""

from contextlib import suppress

from tilescope import dialects
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.record import Report
from tilescope.kernels.inputs.kinds import kind_of

_DECLARES_LAYOUTS = ("cuda", "hip", "triton source")
_NO_LAYOUTS = (None, "expression")
_TILE_FLAGS = "--name, --dtype, --shape, --tile, --range, --likely, --global and the access flags"


def kernel_report(asked: Asked) -> Report | None:
    """None if the source holds no kernel."""
    if is_whole_kernel(asked):
        from tilescope.jobs.kernel.run import checked_kernels

        asked.require_no_tile_options()
        return checked_kernels(kernel_input(asked), asked)
    return _tile_report(asked) if _kind(asked) and asked.destination is None else None


def kernel_input(asked: Asked) -> object:
    """A folder, or else the source's content."""
    return asked.path if asked.path and asked.path.is_dir() else asked.content


def _kind(asked: Asked) -> str | None:
    return kind_of(kernel_input(asked), str(asked.path or ""))


def is_whole_kernel(asked: Asked) -> bool:
    """Nothing is compiled to find out."""
    kind, flags = _kind(asked), asked.launch.flags
    if flags and (not kind or _about_tiles(asked)):
        raise Error(
            f"{flags[0]} is for a whole kernel: CUDA or HIP source, PTX, AMDGCN or a Triton cache",
            hint=f"{_TILE_FLAGS} read the file for its tiles instead" if kind else None,
        )
    if not kind or asked.destination is not None:
        return False
    if _about_tiles(asked):
        if not isinstance(kernel_input(asked), str):
            raise Error(f"{_TILE_FLAGS} are for one text, not for Triton's compiled kernels")
        return False
    if kind in _DECLARES_LAYOUTS and not (flags or asked.launch.insist):
        with suppress(Error):
            return not (declares_layouts(asked) and _tile_report(asked))
    return True


def _about_tiles(asked: Asked) -> bool:
    options = asked.options
    reading = options.dtype, options.shape, options.tile, options.ranges, options.swizzle
    return not asked.is_whole or asked.in_global or any((*reading, options.dialect, options.likely))


def declares_layouts(asked: Asked) -> bool:
    """Whether a kernel's source has any beyond its arrays and indices."""
    if _kind(asked) not in _DECLARES_LAYOUTS or dialects.detect(asked.content) in _NO_LAYOUTS:
        return False
    document = asked.document
    return document is not None and document.dialect != "c" and not document.main_is_a_guess


def kernel_advice(source: object, name: str = "") -> str | None:
    """How to check the kernel in a text that was read for its tiles. None if it holds none."""
    if not (kind := kind_of(source, name)):
        return None
    how = "--kernel NAME or --block SIZES, and no flag about tiles"
    if kind == "triton source":
        how = "the folder of Triton's cache that holds it"
    return f"to check the kernel itself, run `tilescope check` with {how}"


def _tile_report(asked: Asked) -> Report:
    from tilescope.jobs.check.tile import TileReport

    advice = kernel_advice(asked.content, str(asked.path or ""))
    try:
        report = TileReport(asked)
    except Error as error:
        error.hint = f"{error.hint}; or, {advice}" if error.hint else advice
        raise
    report.warnings = (*report.warnings, f"only a tile of this file was checked: {advice}")
    return report
