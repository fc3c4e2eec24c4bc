"""A CuTe value and the reading options, as a `Layout`."""

from dataclasses import replace
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.core.layout import Layout
from tilescope.core.motion import Motion
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteTensor,
    Form,
    Pointer,
    PointerFlag,
    domain_of,
    require_known,
)
from tilescope.dialects.cute.algebra.lowering import dtype_of, in_elements, lower, thread_value
from tilescope.dialects.cute.algebra.story import CuteOrigin
from tilescope.dialects.cute.algebra.tuples import Static
from tilescope.dialects.cute.pointers import pointer_notes, without_banks
from tilescope.dialects.document import Options
from tilescope.errors import Error, Missing
from tilescope.wording import counted

_READ_IN_ELEMENTS = (
    "The DSL does not show whether a swizzle acts on elements or on bytes. It is read in "
    "elements; for a wgmma or tcgen05 shared-memory layout, add --swizzle bytes and --dtype."
)
_SECTOR_BITS = 256
_COMPUTED_THREAD = "`thread` is the index that the text computes, which may not be threadIdx.x."


def as_layout(form: Form, options: Options, *, marks: bool = True, dsl: bool = False) -> Layout:
    require_known(form)
    strides = [stride for size, stride in domain_of(form).pairs if size > 1]
    dynamic = [s for s in strides if isinstance(s, int) and not isinstance(s, Static)]
    notes = pointer_notes(form.pointer) if isinstance(form, CuteTensor) else []
    if isinstance(form, CuteTensor) and form.pointer.run_time:
        notes.append(_at_zero(form.pointer, dtype_of(form) or options.dtype))
    own = dtype_of(form)
    share = form.pointer.share if isinstance(form, CuteTensor) else None
    tile = None if share else options.tile
    if isinstance(form, CuteTensor) and form.pointer.swizzle and not own:
        form = replace(form, pointer=replace(form.pointer, dtype=options.dtype))
    if own and options.dtype and own.bits != options.dtype.bits:
        raise Error(
            f"the text's pointer is to {own.bits}-bit elements, "
            f"but {options.dtype} has {options.dtype.bits} bits",
            hint="leave the dtype out, or give one of that width",
        )
    if _swizzles_elements(form):
        if options.swizzle == "bytes":
            if not (dtype := options.dtype or own):
                hint = "give it with --dtype, such as --dtype f16"
                raise Missing(
                    "a swizzle in bytes needs the element type", hint=hint, option="dtype"
                )
            form = _in_bytes(form, dtype.bits)
        elif dsl and options.swizzle is None and not isinstance(form, CuteTensor):
            notes.append(_READ_IN_ELEMENTS)
    elif options.swizzle == "elements" and _swizzles_bytes(form):
        notes.append("The pointer says that the swizzle acts on bytes, so it is read in bytes.")
    motion = Motion(run_time_strides=tuple(dynamic))
    if share:
        motion = share.motion._replace(one_thread=not share.threads)
        notes += [_COMPUTED_THREAD] * any(not threads.spellings for threads in share.threads)
    if isinstance(form, CuteTensor):
        in_global = form.pointer.space == "gmem"
        motion = motion._replace(in_global=in_global, without_banks=without_banks(form.pointer))
    layout = thread_value(form, tile) if tile else lower(form)
    return replace(
        layout,
        dtype=options.dtype or layout.dtype,
        target=options.target,
        notes=(*notes, *layout.notes),
        origin=CuteOrigin(form, tile, marks),
        motion=motion,
    )


def _at_zero(pointer: Pointer, dtype: DType | None) -> str:
    """What an index with no value could change. A shift by whole sectors changes no cost."""
    note = (
        f"This is the slice at 0 of what has no value here: {', '.join(pointer.run_time)}. "
        "Any other slice differs only by where it starts"
    )
    if pointer.start is not None:
        return f"{note}, which adds a constant to each coordinate."
    if pointer.drift * (dtype.bits if dtype else 1) % _SECTOR_BITS:
        step = counted(pointer.drift, "element")
        return f"{note}: a multiple of {step} on, so its alignment and its cost may differ."
    return f"{note}."


def _swizzles_bytes(form: Form) -> bool:
    if isinstance(form, CuteTensor):
        return form.pointer.swizzle is not None
    return isinstance(form, Composed) and isinstance(form.offset, PointerFlag)


def _swizzles_elements(form: Form) -> bool:
    layout = form.layout if isinstance(form, CuteTensor) else form
    if _swizzles_bytes(form) or not isinstance(layout, Composed):
        return False
    return any(isinstance(part, Swizzle) and part.bits for part in layout.parts)


def _in_bytes(form: Any, bits: int) -> Any:
    """`form` with its swizzles taken to act on byte addresses. Offsets still count elements."""
    if isinstance(form, CuteTensor):
        return replace(form, layout=_in_bytes(form.layout, bits))
    if isinstance(form, Swizzle):
        return in_elements(form, bits)
    if not isinstance(form, Composed) or isinstance(form.offset, PointerFlag):
        return form
    if isinstance(form.outer, Swizzle) and form.offset == 0 and len(form.parts) == 2:
        return replace(form, offset=PointerFlag(bits))
    return replace(form, outer=_in_bytes(form.outer, bits), inner=_in_bytes(form.inner, bits))
