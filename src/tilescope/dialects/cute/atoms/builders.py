"""CUTLASS's `CollectiveBuilder`, for dense TMA mainloops on SM90 and SM100.

It gives the tiled MMA and the shared-memory layouts. A mainloop of any other kind is refused, and
so are layouts whose number of stages the builder would work out from the sizes of its own structs.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

from tilescope.core.dtypes import DType, dtype_named
from tilescope.dialects.cute import cutlass
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    CuteTensor,
    Pointer,
    concatenate,
    domain_of,
    static_layout,
    with_domain,
)
from tilescope.dialects.cute.algebra.smem import tile_to_mma_shape
from tilescope.dialects.cute.algebra.tiling import tile_to_shape
from tilescope.dialects.cute.algebra.tuples import ONE, Static, static
from tilescope.dialects.cute.atoms.atom import TiledCopy, TiledMma, tiled_copy
from tilescope.dialects.cute.atoms.mma import tcgen05_mma
from tilescope.dialects.cute.atoms.names import FUNCTIONS, selected_wgmma, typed_operation
from tilescope.dialects.cute.atoms.partition import partition_shape
from tilescope.dialects.cute.atoms.tma_names import TMA, TmaOperation
from tilescope.dialects.cute.cpp_pointers import element_type
from tilescope.dialects.cute.cpp_tuples import shape_div
from tilescope.dialects.cute.scale_configs import ScaleConfig
from tilescope.dialects.cute.selectors import sm100_smem_selector, ss_smem_selector
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.program import Vocabulary, describe, integer
from tilescope.interpreter.values import Failed, Open, require, tolerant
from tilescope.syntax.arithmetic import Scalar

_DENSE = {
    "Sm90": r"Kernel(?:Tma|(?:PtrArray)?TmaWarpSpecialized(?:Cooperative|Pingpong)?)",
    "Sm100": r"Kernel(?:PtrArray)?TmaWarpSpecialized[12]SmSm100|KernelScheduleAuto",
}
_TCGEN05_KINDS = {
    **dict.fromkeys(["f16", "bf16"], "F16BF16"),
    **dict.fromkeys(["i8", "u8"], "S8"),
    **dict.fromkeys(["f8e4m3", "f8e5m2"], "F8F6F4"),
    "tf32": "TF32",
}
_MAINLOOP = (
    "Arch, OpClass, ElementA, LayoutA, AlignmentA, ElementB, LayoutB, AlignmentB, "
    "ElementAccumulator, TileShape, ClusterShape, StageCount, Schedule"
)
_EPILOGUE = (
    "Arch, OpClass, TileShape, ClusterShape, EpilogueTile, ElementAccumulator, ElementCompute, "
    "ElementC, LayoutC, AlignmentC, ElementD, LayoutD, AlignmentD, Schedule"
)
_tiled: Callable[..., TiledMma] = FUNCTIONS["make_tiled_mma"]
_TO_K = {"A": 0, "B": 1}
"""Which mode of the tile each operand has beside K."""


def _ctas(schedule: cutlass.TypeTag, tile: Any, cluster: Any) -> int:
    """How many CTAs share one tcgen05 instruction. Left to itself, CUTLASS pairs where it can."""
    if stated := re.search(r"([12])Sm", schedule.name):
        return int(stated[1])
    if schedule.name != "KernelScheduleAuto":
        raise Error(f"{schedule} is not a schedule for SM100")
    rows, across = tuples.product(tile[0]), tuples.product(cluster[0])
    return 2 if tuples.is_static(cluster) and across % 2 == rows % 128 == 0 else 1


def _tcgen05(ctas: int, a: Any, b: Any, c: Any, tile: Any, _: Any, *rest: Any) -> TiledMma:
    """After the cluster come the majors of A and B, and then their scales."""
    dtypes, (m, n, _k) = list(map(element_type, (a, b, c))), tuples.product_each(tile)
    if (kind := _TCGEN05_KINDS.get(dtypes[0].name)) is None:
        raise CannotTell(
            f"CUTLASS's choice of an SM100 instruction for {dtypes[0]} is not modelled"
        )
    name = f"SM100_MMA_{kind}_{'2x1SM_' * (ctas - 1)}SS"
    types = [Scalar(*each) if isinstance(each, DType) else each for each in (a, b, c)]
    atom, rest = tcgen05_mma(name, dtypes, int(m), int(n)), rest[: 2 if kind == "S8" else 4]
    return _tiled(typed_operation(atom, *types, int(m), int(n), *rest))


def _simt_copy(atom: Any, threads: int, vector: int, stride: Any, mn: Any, k: Any) -> TiledCopy:
    """As many threads as fit go along the contiguous mode, each with one vector."""
    k_major = cutlass.is_major(1, stride)
    if not k_major and not cutlass.is_major(0, stride):
        raise Error("neither mode of the stride is contiguous")
    along = min(threads, tuples.product(k if k_major else mn) // vector)
    if threads % along:
        raise Error(f"{threads} threads do not make rows of {along}")
    order = -1 if k_major else 1
    owners = static_layout((along, threads // along)[::order], (1, along)[::order])
    return tiled_copy(atom, owners, static_layout((vector, 1)[::order]))


@dataclass(frozen=True)
class Scaled:
    """`nv_float4_t<T>` and its kin: so many elements of a dense operand share a scale factor."""

    vector: int
    factor: Scalar
    element: Any


@dataclass(frozen=True)
class Parts:
    """A template of CUTLASS's, by its parameters. Each needs a value only once it is used."""

    given: dict[str, Any]

    def part(self, name: str) -> Any:
        if isinstance(value := self.given[name], Failed):
            raise value.error
        require([value])
        return value


class Mainloop(Parts):
    def _tag(self, name: str) -> str:
        value = self.part(name)
        return value.name if isinstance(value, cutlass.TypeTag) else describe(value)

    def _is_sm100(self) -> bool:
        arch, kind, schedule = map(self._tag, ("Arch", "OpClass", "Schedule"))
        if kind != "OpClassTensorOp" or not re.fullmatch(_DENSE.get(arch, "(?!)"), schedule):
            raise CannotTell(f"the mainloop for {arch}, {kind} and {schedule} is not modelled")
        return arch == "Sm100"

    def scales(self) -> ScaleConfig:
        """Of a dense block-scaled mainloop, whose element type gives the size of a block."""
        element = self.part("ElementA")
        if self._tag("OpClass") != "OpClassBlockScaledTensorOp" or not isinstance(element, Scaled):
            raise CannotTell("the scale factors of this mainloop are not modelled")
        return ScaleConfig(element.vector)

    def _input(self, operand: str) -> DType:
        dtype = element_type(self.part(f"Element{operand}"))
        return dtype_named("tf32") if dtype.name == "f32" else dtype

    def stride(self, operand: str) -> Any:
        return cutlass.stride_for(operand, self.part(f"Layout{operand}"))

    def _major(self, operand: str) -> str:
        return "MN" if cutlass.is_major(0, self.stride(operand)) else "K"

    def _majors(self) -> list[str | Error]:
        """They change no layout of the MMA, so one that is not known fails only if it is used."""
        majors: list[str | Error] = []
        for operand in "AB":
            try:
                majors.append(self._major(operand))
            except Error as error:
                majors.append(error)
        return majors

    def mma(self) -> TiledMma:
        is_sm100, a, b = self._is_sm100(), self._input("A"), self._input("B")
        c, tile = element_type(self.part("ElementAccumulator")), self.part("TileShape")
        if a.bits != b.bits:
            raise CannotTell(f"the mainloop for {a} by {b} is not modelled")
        if is_sm100:
            schedule = self.part("Schedule")
            cluster = self.part("ClusterShape") if "Auto" in schedule.name else None
            return _tcgen05(_ctas(schedule, tile, cluster), a, b, c, tile, cluster, *self._majors())
        if a.bits != 16 and "MN" in map(self._major, "AB"):
            raise CannotTell(f"the mainloop that transposes {a} in registers is not modelled")
        groups = static_layout((2 if "Cooperative" in self._tag("Schedule") else 1, 1, 1))
        return _tiled(selected_wgmma("_SS", a, b, c, tile, *self._majors()), groups)

    def ctas(self) -> Any:
        return (self.mma().atom.thread_ids.size if self._is_sm100() else ONE, ONE, ONE)

    def atom(self, operand: str) -> Any:
        tile, ctas = self.part("TileShape"), self.ctas()[0]
        self.mma()
        rows, major, dtype = tile[_TO_K[operand]], self._major(operand), self._input(operand)
        if not self._is_sm100():
            return ss_smem_selector(major, dtype, rows, tile[2])
        own = shape_div(rows, shape_div(rows, tuples.divided(tuples.product(rows), ctas)))
        return sm100_smem_selector(major, dtype, own, tile[2])

    def _stages(self) -> Static:
        if not isinstance(count := self.part("StageCount"), Static):
            raise CannotTell(
                "the number of stages that fit in shared memory is not worked out",
                hint="give the builder a StageCount<N>",
            )
        return count

    def shared(self, operand: str) -> Any:
        tile, atom = self.part("TileShape"), self.atom(operand)
        order = static((2, 1, 3) if self._major(operand) == "MN" else (1, 2, 3))
        sides = (tile[_TO_K[operand]], tile[2])
        if not self._is_sm100():
            return tile_to_shape(atom, (*sides, self._stages()), order)
        shape = partition_shape(operand, self.mma(), tuples.product_each(sides))
        return tile_to_mma_shape(atom, (*shape, self._stages()), order)

    def tma(self, operand: str) -> Any:
        """The type of `Params::TMA_A`. The operand that a cluster shares is multicast."""
        tile, cluster, pair = self.part("TileShape"), self.part("ClusterShape"), self.ctas()[0]
        stride, shared = self.stride(operand), self.shared(operand)
        if not isinstance(stride, tuple) or not tuples.is_static(cluster):
            raise CannotTell("the TMA atom of a grouped GEMM or a run-time cluster is not modelled")
        is_shared = cluster[1] > 1 if operand == "A" else cluster[0] > pair
        name = ("SM100_TMA_2SM_LOAD" if pair > 1 else "SM90_TMA_LOAD") + "_MULTICAST" * is_shared
        unknown = Open(CannotTell("this descriptor depends on strides that its type lacks"))
        sides = (
            tuples.map_leaves(lambda _: unknown, stride),
            tuples.map_leaves(lambda x: unknown if isinstance(x, Scalar) else x, stride),
        )
        memory = CuteTensor(Pointer(dtype=self._input(operand)), CuteLayout(*sides))
        stage = with_domain(shared, concatenate(*domain_of(shared).modes[:-1]))
        parts = (TmaOperation(name), memory, stage, tile)
        if self._is_sm100():
            return TMA.functions[f"make_tma_atom_{operand}_sm100"](*parts, self.mma(), None)
        return TMA.functions[f"make_tma_copy_{operand}_sm90"](*parts, cluster)


class Epilogue(Parts):
    def stride(self, operand: str) -> Any:
        return cutlass.stride_for("C", self.part(f"Layout{operand}"))


class Gemm(Parts):
    """`GemmUniversal`, and the adapter around it."""

    def stride(self, operand: str) -> Any:
        owner = self.part("CollectiveMainloop" if operand in "AB" else "CollectiveEpilogue")
        if not isinstance(owner, Mainloop | Epilogue):
            raise Error(f"the stride of {operand} in {describe(owner)} is not known")
        return owner.stride(operand)


@tolerant
def _collective(*arguments: Any) -> Parts:
    """The mainloop's builder and the epilogue's have one name. The latter takes more."""
    names = _MAINLOOP.split(", ")
    if len(arguments) < len(names):
        raise Error(f"CollectiveBuilder takes <{_MAINLOOP}>")
    if len(arguments) == len(names):
        return Mainloop(dict(zip(names, arguments, strict=True)))
    return Epilogue(dict(zip(_EPILOGUE.split(", "), arguments, strict=False)))


@tolerant
def _gemm(problem: Any, mainloop: Any, epilogue: Any, *_: Any) -> Gemm:
    return Gemm({"CollectiveMainloop": mainloop, "CollectiveEpilogue": epilogue})


def _parts(*names: str) -> dict[str, Callable[..., Any]]:
    return {name: partial(Parts.part, name=name) for name in names}


def _strides(operands: str) -> dict[str, Callable[..., Any]]:
    def stride(internal: bool, operand: str, owner: Any) -> Any:
        kind = owner.stride(operand)
        return getattr(kind, "element", kind) if internal else kind

    return {
        f"{prefix}Stride{x}": partial(stride, bool(prefix), x)
        for x in operands
        for prefix in ("", "Internal")
    }


BUILDERS = Vocabulary(
    templates={
        "CollectiveBuilder": _collective,
        "GemmUniversal": _gemm,
        "GemmUniversalAdapter": lambda kernel: kernel,
        "StageCountAutoCarveout": tolerant(lambda _: cutlass.TypeTag("StageCountAuto")),
        "sm100_make_1sm_trivial_tiled_mma": partial(_tcgen05, 1),
        "sm100_make_2sm_trivial_tiled_mma": partial(_tcgen05, 2),
        "sm100_make_trivial_tiled_mma": lambda a, b, c, tile, cluster, *rest: _tcgen05(
            _ctas(rest[2], tile, cluster), a, b, c, tile, cluster, *rest[:2], *rest[3:]
        ),
        "make_simt_gmem_tiled_copy": _simt_copy,
        "nv_float4_t": partial(Scaled, 16, Scalar("f8e4m3", 8)),
        **{f"mx_float{n}_t": partial(Scaled, 32, Scalar("f8e8m0", 8)) for n in (4, 6, 8)},
        "StageCount": lambda count: Static(integer(count, "the number of stages")),
    },
    attributes={
        Mainloop: {
            **_parts("TileShape", "ClusterShape", "ElementA", "ElementB", "ElementAccumulator"),
            **_strides("AB"),
            **{f"SmemLayoutAtom{x}": partial(Mainloop.atom, operand=x) for x in "AB"},
            **{f"SmemLayout{x}": partial(Mainloop.shared, operand=x) for x in "AB"},
            **{f"TMA_{x}": partial(Mainloop.tma, operand=x) for x in "AB"},
            **dict.fromkeys(["CollectiveOp", "Params"], lambda built: built),
            "Sm1xxBlkScaledConfig": Mainloop.scales,
            **dict.fromkeys(
                ["LayoutSFA", "LayoutSFB", "InternalLayoutSFA", "InternalLayoutSFB"],
                lambda built: built.scales().layout_type(),
            ),
            "TiledMma": Mainloop.mma,
            "AtomThrShapeMNK": Mainloop.ctas,
            "CtaShape_MNK": lambda built: shape_div(built.part("TileShape"), built.ctas()),
        },
        Scaled: {"DataType": attrgetter("element"), "ScaleFactorType": attrgetter("factor")},
        Epilogue: {"CollectiveOp": lambda built: built, **_strides("CD")},
        Gemm: {
            **_parts("CollectiveMainloop", "CollectiveEpilogue"),
            **_strides("ABCD"),
            "GemmKernel": lambda gemm: gemm,
        },
    },
    namespaces=("kernel", "device"),
)
