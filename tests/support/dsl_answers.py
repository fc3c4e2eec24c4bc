"""Compare what we read in a piece of CuTe DSL with the types that the DSL itself gave."""

HEADER = """\
import cutlass
import cutlass.cute as cute
import cutlass.utils.blackwell_helpers as sm100
import cutlass.utils.blockscaled_layout as scales
import cutlass.utils.gemm.sm100
import cutlass.utils.hopper_helpers as sm90
from cutlass import BFloat16, Float4E2M1FN, Float8E4M3FN, Float8E5M2, Float8E8M0FNU
from cutlass import Float16, Float32, Int8, TFloat32
from cutlass.cute.nvgpu import OperandMajorMode, cpasync, tcgen05, warp
from cutlass.utils import LayoutEnum
"""
INDICES = "thread, block = cute.arch.thread_idx()[0], cute.arch.block_idx()[0]\n"


def _modes(layout):
    """The stride of a mode of size 1 means nothing."""
    return layout.shape, [stride for size, stride in layout.pairs if size > 1]


def _same(ours, printed):
    from tilescope.dialects.cute.algebra.layout import domain_of
    from tilescope.dialects.cute.printed import parse_printed

    theirs = parse_printed(printed)
    swizzles = (getattr(form, "outer", None) for form in (ours, theirs))
    assert len({swizzle if swizzle and swizzle.bits else None for swizzle in swizzles}) == 1
    assert _modes(domain_of(ours)) == _modes(domain_of(theirs))


def _same_tensor(ours, answer):
    from tilescope.dialects.cute.algebra.tuples import text

    pointer = ours.pointer
    _same(ours.layout, answer["layout"])
    if "start" in answer and "?" not in answer["start"]:
        assert text(pointer.start, marks=False) == answer["start"]
    if "bits" in answer:
        assert pointer.dtype.bits == answer["bits"]
        swizzle = pointer.swizzle and pointer.swizzle.bits and str(pointer.swizzle)
        assert (swizzle or "").replace("Sw", "S") == answer.get("swizzle", "")


def _compare(ours, answer, source):
    try:
        if isinstance(ours, Exception):
            raise ours
        if isinstance(answer, str):
            _same(ours, answer)
        elif "layout" in answer:
            _same_tensor(ours, answer)
        else:
            for operand, printed in answer.items():
                _same(ours.thread_value(operand), printed)
    except Exception as error:
        raise AssertionError(f"{answer} is not {ours}: {source}") from error


def check(case):
    """Every variable that the DSL gave a layout is read, and has that layout."""
    from tilescope.dialects.cute.dsl.source import python_values
    from tilescope.dialects.document import Options

    values = python_values(HEADER + INDICES + case["text"], Options(), lambda _: True).values
    for name, answer in case["answers"].items():
        _compare(values[name], answer, f"{name} in\n{case['text']}")


def check_types(case):
    """The MLIR type of each variable is read as the same layout."""
    from tilescope.dialects.cute.dsl.mlir import typed_values
    from tilescope.dialects.document import Options

    for name, answer in case["answers"].items():
        if "?" not in (kind := case["types"][name]):
            (ours,) = typed_values(kind, Options()).values()
            _compare(ours, answer, kind)
