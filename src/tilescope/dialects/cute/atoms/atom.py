"""CuTe's MMA and copy atoms, and their tilings: which thread holds which element.

>>> from tilescope.dialects.cute.atoms.mma import mma_named
>>> four_warps = tiled_mma(mma_named("SM80_16x8x16_F32F16F16F32_TN"), static_layout((2, 2)))
>>> four_warps.operand("C").layout(), four_warps.operand("C").layout()(37, 3)
(<Layout (thread: 128, value: 4) -> (m: 32, n: 16)>, (25, 3))

Every operand is a CuTe layout from (thread, value) to a column-major index into its tile. A is
(M, K), B is (N, K) and C is (M, N). Tilings are built with CuTe's own algebra, so they are
refused where the C++ would not compile.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from tilescope import limits
from tilescope.core.axes import Role, shape_text
from tilescope.core.dtypes import DType
from tilescope.core.gpus import Op
from tilescope.core.layout import Layout
from tilescope.core.motion import Motion
from tilescope.core.story import Section, Story
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    append,
    concatenate,
    from_pairs,
    make_layout,
    shape_of,
    static_layout,
    zip_modes,
)
from tilescope.dialects.cute.algebra.lowering import thread_value
from tilescope.dialects.cute.algebra.operations import (
    coalesce,
    complement,
    composition,
    filter_layout,
    left_inverse,
    plain,
    right_inverse,
    upcast,
)
from tilescope.dialects.cute.algebra.story import CuteOrigin
from tilescope.dialects.cute.algebra.tiling import (
    logical_divide,
    raked_product,
    tiled_product,
    zipped_divide,
)
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, ZERO, text
from tilescope.errors import CannotTell, Error, TooLarge

DIMENSIONS = {"A": (0, 2), "B": (1, 2), "C": (0, 1)}
"""Which of M, N and K each operand has."""
_MATRIX_OPS: dict[str, Op] = {"_LDSM_": "ldmatrix", "_STSM_": "stmatrix"}
_ONE_THREAD = static_layout(1)


def from_steps(threads: Sequence[tuple[int, int]], values: Sequence[tuple[int, int]]) -> CuteLayout:
    """A static (thread, value) layout from the (size, stride) of each digit, fastest first."""
    modes = (tuple(pair for pair in mode if pair[0] > 1) for mode in (threads, values))
    return concatenate(*(from_pairs(tuples.static(mode)) for mode in modes))


@dataclass(frozen=True)
class _OperandOrigin(CuteOrigin):
    facts: tuple[str, ...] = ()

    def story(self, index: Sequence[int] | None = None) -> Story:
        story = super().story(index)
        return story._replace(sections=(Section("Instruction", self.facts), *story.sections))


@dataclass(frozen=True)
class Operand:
    """One operand of an atom or a tiling."""

    form: CuteLayout
    tile: tuple[int, ...]
    names: tuple[str, ...] | None
    dtype: DType | None
    facts: tuple[str, ...]
    thread_ids: CuteLayout = _ONE_THREAD
    per_cta: bool = False
    notes: tuple[str, ...] = ()
    motion: Motion = field(default_factory=Motion)

    def layout(self) -> Layout:
        ids = [int(self.thread_ids(i)) for i in range(self.thread_ids.size)]
        skips = ids != list(range(len(ids)))
        layout = thread_value(self.form, self.tile, self.names, ids if skips else ())
        if self.per_cta:
            cta, value = layout.in_axes
            layout = replace(layout, in_axes=(cta._replace(role=Role.BLOCK), value))
        origin = _OperandOrigin(self.form, layout.out_sizes, facts=self.facts)
        notes = (*self.notes, *layout.notes)
        return replace(layout, dtype=self.dtype, notes=notes, origin=origin, motion=self.motion)


def _require_threads(thread_ids: CuteLayout, layouts: Sequence[CuteLayout]) -> None:
    if thread_ids.size > limits.ATOM_THREADS or thread_ids.cosize > limits.ATOM_THREADS:
        raise TooLarge(f"an atom has at most {limits.ATOM_THREADS} threads")
    ids = {thread_ids(i) for i in range(thread_ids.size)}
    if len(ids) != thread_ids.size or min(ids, default=-1) < 0:
        raise Error(f"the ThrID {thread_ids} does not give each thread a lane of its own")
    for layout in layouts:
        if layout.rank != 2 or layout[0].size != thread_ids.size or not layout.size:
            raise Error(f"{layout} is not a (thread, value) layout for {thread_ids.size} threads")


@dataclass(frozen=True)
class MmaAtom:
    operands: ClassVar = ("A", "B", "C")

    name: str
    shape: tuple[int, ...]
    thread_ids: CuteLayout
    layouts: tuple[CuteLayout, ...]
    dtypes: tuple[DType | None, ...] = (None, None, None)
    target: str | None = None
    notes: tuple[tuple[str, str], ...] = ()
    """(the operands that it is about, note)."""
    cpp_types: tuple[Any, ...] = field(default=(), compare=False, repr=False)
    """Its type and that type's bases, if C++ text made it."""
    traits: Any = field(default=None, compare=False, repr=False)
    """The text's own `MMA_Traits`, which may have further members."""
    takes_a_from_tmem: bool = False
    """For one of the text's own. The others say so in their names."""
    is_weight_stationary: bool = False
    """Its accumulator of fewer than 128 rows is folded to fill all lanes of tensor memory."""

    def __post_init__(self) -> None:
        _require_threads(self.thread_ids, self.layouts)

    @property
    def per_cta(self) -> bool:
        """Blackwell's tcgen05 atoms count CTAs where the others count threads."""
        return self.thread_ids.size <= 2 and self.shape[0] >= 32

    def operand(self, name: str) -> Operand:
        position = self.operands.index(name)
        form = self.layouts[position]
        notes = [note for about, note in self.notes if name in about]
        in_memory = self.per_cta or (form[0].size > 1 and form[0].cosize == 1)
        warpgroup = self.shape if self.thread_ids.size == 128 else ()
        if self.per_cta:
            notes.append("a thread of this atom is a whole CTA, and its values are in memory")
        elif in_memory:
            notes.append(f"{name} is read from shared memory, so every thread sees all of it")
        return Operand(
            form,
            tuple(self.shape[i] for i in DIMENSIONS[name]),
            tuple("mnk"[i] for i in DIMENSIONS[name]),
            self.dtypes[position],
            (f"{name} of {self.name}", f"M x N x K: {shape_text(self.shape)}"),
            self.thread_ids,
            self.per_cta,
            tuple(notes),
            Motion(not_by_lanes=in_memory, warpgroup=warpgroup),
        )


@dataclass(frozen=True)
class TiledMma:
    operands: ClassVar = MmaAtom.operands

    atom: MmaAtom
    threads: CuteLayout
    """(thread of the atom, atom along M, along N, along K) to the thread's index."""
    permutation: tuple[Any, ...]
    repeats: tuple[int, ...] = ()
    """Before CUTLASS 3.4, these set the tile's size, and the permutation had no say in it."""
    cpp_types: tuple[Any, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.threads.rank != 4 or self.threads[0].size != self.atom.thread_ids.size:
            raise Error(f"{self.threads} does not place this atom's threads along M, N and K")
        if len(self.permutation) != 3:
            raise Error(f"a permutation has a mode for each of M, N, K: {text(self.permutation)}")
        if not self.threads.size or min(self.shape) < 1:
            raise Error("a tiled MMA needs at least one atom and one element along M, N and K")

    @property
    def target(self) -> str | None:
        return self.atom.target

    @property
    def shape(self) -> tuple[int, ...]:
        if self.repeats:
            return tuple(self._covered(i) * count for i, count in enumerate(self.repeats))
        return tuple(_size(self.tiler(i)) for i in range(3))

    def _covered(self, dimension: int) -> int:
        return tuples.product(
            (tuples.Static(self.atom.shape[dimension]), self.threads[dimension + 1].size)
        )

    def tiler(self, dimension: int) -> Any:
        given = self.permutation[dimension]
        return self._covered(dimension) if given is KEEP and not self.repeats else given

    def divided(self, name: str, tensor: Any) -> Any:
        """((thread of an atom, which atom), (value of an atom, repeats)) over `tensor`."""
        dimensions = DIMENSIONS[name]
        permuted = logical_divide(tensor, tuple(self.tiler(i) for i in dimensions))
        atoms = zipped_divide(
            permuted, tuples.static(tuple(self.atom.shape[i] for i in dimensions))
        )
        held = composition(atoms, (self.atom.layouts[self.operands.index(name)], KEEP))
        return zipped_divide(held, (KEEP, tuple(self.threads[i + 1].size for i in dimensions)))

    def thread_value(self, name: str, *, as_cute: bool = False) -> CuteLayout:
        """`as_cute` keeps the fault of `get_layoutC_TV`, which overruns if atoms split K."""
        dimensions = DIMENSIONS[name]
        tile = make_layout(tuple(self.shape[i] for i in dimensions))
        counts = [self.threads[i + 1].size for i in range(3)]
        threads, values = self.divided(name, tile).modes
        # Atoms along the dimension that this operand lacks all hold the same elements.
        along = dict(zip(dimensions, threads[1].modes, strict=True))
        if not (as_cute and name == "C"):
            shared = [along.get(i, CuteLayout(counts[i], ZERO)) for i in range(3)]
            threads = concatenate(threads[0], *shared)
        every_thread = concatenate(self.threads, complement(self.threads))
        idle_repeat = CuteLayout((self.threads.size, ONE), (ONE, ZERO))
        numbering = composition(idle_repeat, right_inverse(every_thread))
        return concatenate(composition(threads, numbering), values)

    def operand(self, name: str) -> Operand:
        own = self.atom.operand(name)
        counts = [mode.size for mode in self.threads.modes[1:]]
        notes = list(own.notes)
        if name == "C" and counts[2] > 1:
            notes.append(
                f"atoms split K, so {counts[2]} threads hold a partial sum of each element, as in "
                "partition_C; CuTe's get_layoutC_TV runs past the tile here"
            )
        if any(self.shape[i] % self._covered(i) for i in DIMENSIONS[name]):
            covered = shape_text([self._covered(i) for i in range(3)])
            notes.append(
                f"the tile {shape_text(self.shape)} is no multiple of the {covered} that the atoms "
                "cover, so this is not how a larger tensor is shared out"
            )
        return replace(
            own,
            form=self.thread_value(name),
            tile=tuple(self.shape[i] for i in DIMENSIONS[name]),
            facts=(*own.facts, f"tiled {shape_text(counts)} over {shape_text(self.shape)}"),
            thread_ids=_ONE_THREAD,
            notes=tuple(notes),
            motion=own.motion._replace(repeats=True),
        )


def _size(tiler: Any) -> int:
    return tuples.product(shape_of(tiler))


def tiled_mma(
    atom: MmaAtom, atoms: CuteLayout = _ONE_THREAD, permutation: Any = (KEEP,)
) -> TiledMma:
    """`make_tiled_mma`: `atoms` numbers the copies of the atom along M, N and K."""
    known = static_layout(atoms.shape, atoms.stride)  # Run-time sizes place the threads alike.
    threads = tiled_product(atom.thread_ids, append(known, rank=3))
    return TiledMma(atom, threads, tuples.padded(permutation, 3, KEEP))


@dataclass(frozen=True)
class CopyOperation:
    """A copy instruction. Its layouts count bits: source, destination, and the one tilings use."""

    name: str
    layouts: tuple[CuteLayout, CuteLayout, CuteLayout]
    usual: DType
    """The elements to assume where none are named."""
    target: str | None = None

    def of(self, dtype: DType, notes: tuple[str, ...] = ()) -> "CopyAtom":
        threads = self.layouts[0][0].size
        source, destination, reference = (upcast(bits, dtype.bits) for bits in self.layouts)
        if any(layout[0].size != threads for layout in (source, destination)):
            raise Error(f"{self.name} would split elements of {dtype.bits} bits between threads")
        ids = static_layout(threads)
        return CopyAtom(self.name, ids, (source, destination), reference, dtype, self.target, notes)


@dataclass(frozen=True)
class CopyAtom:
    operands: ClassVar = ("S", "D")
    per_cta: ClassVar = False

    name: str
    thread_ids: CuteLayout
    layouts: tuple[CuteLayout, ...]
    reference: CuteLayout | None
    dtype: DType | None
    target: str | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _require_threads(self.thread_ids, [*self.layouts, self.reference or self.layouts[0]])

    def operand(self, name: str) -> Operand:
        form = self.layouts[self.operands.index(name)]
        tile = (max(layout.cosize for layout in self.layouts),)
        facts = (f"the {'source' if name == 'S' else 'destination'} of {self.name}",)
        return Operand(
            form, tile, ("element",), self.dtype, facts, self.thread_ids,
            notes=self.notes, motion=self._motion(form),
        )  # fmt: skip

    def _motion(self, form: CuteLayout) -> Motion:
        op = next((op for word, op in _MATRIX_OPS.items() if word in self.name), None)
        # A print of one element does not say whether `cute::copy` would widen it.
        stated = form[1].size > 1 or self.name.startswith(("UniversalCopy", "SM"))
        elements = int(form[1].size) if self.thread_ids.size == 1 and stated else None
        return Motion(self.name, op, elements, self.dtype)


@dataclass(frozen=True)
class TiledCopy:
    operands: ClassVar = CopyAtom.operands

    atom: CopyAtom
    reference: CuteLayout
    """(thread, value) to the tile, on the side that the atom's reference layout describes."""
    tiler: Any

    def __post_init__(self) -> None:
        if self.reference.rank != 2 or not self.reference.size or min(self.shape, default=0) < 1:
            raise Error(f"{self.reference} is no (thread, value) layout over {text(self.tiler)}")
        own = self.atom_reference
        for mode, what in enumerate(("threads", "values a thread")):
            if self.reference[mode].size % own[mode].size:
                raise Error(
                    f"this tiled copy has {self.reference[mode].size} {what}, which is no "
                    f"multiple of the {own[mode].size} that {self.atom.name} needs"
                )

    @property
    def as_template(self) -> dict[str, tuple[Any, ...]]:
        return {"TiledCopy": (self.atom, self.reference, self.tiler)}

    @property
    def atom_reference(self) -> CuteLayout:
        if self.atom.reference is None:
            raise CannotTell("the print does not say which side of its atom the tiling describes")
        return self.atom.reference

    @property
    def target(self) -> str | None:
        return self.atom.target

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(_size, tuples.modes_of(self.tiler)))

    def thread_value(self, name: str) -> CuteLayout:
        own = self.atom_reference
        side = composition(right_inverse(own), self.atom.layouts[self.operands.index(name)])
        atoms, repeats = zipped_divide(self.reference, (own[0].size, own[1].size)).modes
        return plain(coalesce(zip_modes(composition(atoms, side), repeats), (ONE, (ONE, ONE))))

    def divided(self, name: str, tensor: Any) -> Any:
        """((thread, value), repeats) over `tensor`."""
        return composition(zipped_divide(tensor, self.tiler), (self.thread_value(name), KEEP))

    def operand(self, name: str) -> Operand:
        own = self.atom.operand(name)
        notes = own.notes
        scattered = (m for m in tuples.leaves(self.tiler) if isinstance(m, CuteLayout))
        if any(coalesce(mode).stride not in (0, 1) for mode in scattered):
            notes += (f"coordinates count within the tiler {text(self.tiler)}, not the tensor",)
        facts = (*own.facts, f"tiled by {self.reference}")
        form, motion = self.thread_value(name), own.motion._replace(repeats=True)
        return Operand(
            form, self.shape, None, own.dtype, facts, _ONE_THREAD, own.per_cta, notes, motion
        )


def tiled_copy(atom: CopyAtom, threads: CuteLayout, values: CuteLayout = _ONE_THREAD) -> TiledCopy:
    """`make_tiled_copy`: `threads` numbers a grid of blocks, and `values` the places in each."""
    tile = raked_product(threads, values)
    inverse = right_inverse(tile)
    if inverse.size != tile.size:
        raise Error(
            f"the threads {threads} and the values {values} must each number their coordinates "
            "0, 1, 2, ... with no gap or repeat, and with static strides"
        )
    reference = composition(inverse, make_layout((threads.size, values.size)))
    return TiledCopy(atom, reference, tuples.product_each(tile.shape))


def copy_like(name: str, atom: CopyAtom, model: TiledMma | TiledCopy) -> TiledCopy:
    """`make_tiled_copy_A` and its kin: a copy that ends or starts as that operand of `model`."""
    if isinstance(model, TiledCopy):
        return TiledCopy(atom, model.thread_value(name), model.tiler)
    tiler = tuple(model.shape[i] for i in DIMENSIONS[name])
    return TiledCopy(atom, model.thread_value(name, as_cute=True), tiler)


def copy_like_part_of_c(atom: CopyAtom, mma: TiledMma) -> TiledCopy:
    """`make_tiled_copy_C_atom`: the smallest part of C that gives each thread one copy's worth."""
    whole, count = mma.thread_value("C", as_cute=True), atom.layouts[0][1].size
    if count > whole[1].size:
        raise Error(f"{atom.name} moves {count} values a thread, but C has {whole[1].size}")
    part = composition(whole, make_layout((whole[0].size, count)))
    sides = mma.shape[:2]
    tiler = tuple(
        filter_layout(composition(CuteLayout(sides, step), part))
        for step in ((ONE, ZERO), (ZERO, ONE))
    )
    into_tiler = left_inverse(composition(make_layout(sides), tiler))
    return TiledCopy(atom, composition(into_tiler, part), tiler)


Instruction = MmaAtom | TiledMma | CopyAtom | TiledCopy
