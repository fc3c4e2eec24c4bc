"""The C++ types of MMA operations, atoms and tilings, for a text's overloads to choose by."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilescope.dialects.cute.algebra.layout import CuteLayout, append
from tilescope.dialects.cute.atoms.atom import MmaAtom, TiledMma
from tilescope.dialects.cute.atoms.mma import tcgen05_names
from tilescope.errors import CannotTell
from tilescope.interpreter.deduction import CppType

_CLASSES = re.compile(
    r"Tiled(MMA|Copy)|(MMA|Copy)_(Atom|Traits)|Tensor|Layout|SM\d+_\w+|G?MMA_\d\w+"
)
_DEFAULTS = {"ScaleIn": "ScaleIn::One", "Saturate": "Saturate::False"}
_UNKNOWN = CannotTell("this template argument of the atom is not known")


class _Type(CppType):
    def is_named(self, name: str) -> bool | None:
        own, other = (re.sub("^SM90_", "MMA_", each) for each in (self.name, name))
        return own == other if _CLASSES.fullmatch(name) else None


def _kinds(name: str) -> list[str] | None:
    """What an operation's template takes. It is nothing for one that is no template."""
    scales = ["ScaleIn"] * 2
    if re.match(r"(SM90|MMA)_64x", name):
        return [] if "_S32" in name else ["Major"] * 2 * ("_TN" not in name) + scales
    if name in tcgen05_names() and not re.search("MX|SCALED", name):
        last = ["Saturate"] if "_S8" in name and "_SS" in name else scales
        return ["", "", "", "int", "int", "Major", "Major", *last, *["Saturate"] * ("_TS" in name)]
    return [] if re.match(r"SM[6-9]\d_", name) else None


def operation(atom: MmaAtom, template: Any, given: Sequence[Any]) -> MmaAtom:
    """`atom` as `template<given...>`."""
    if (kinds := _kinds(atom.name)) is None:
        return replace(atom, cpp_types=(_Type(atom.name, None),))
    values = [*given, *(_DEFAULTS.get(kind, _UNKNOWN) for kind in kinds[len(given) :])]
    arguments = tuple(zip(kinds, values, strict=False))
    return replace(atom, cpp_types=(_Type(atom.name, arguments, template),))


def _of(name: str, *classes: Any) -> CppType:
    return _Type(name, tuple(("", each) for each in classes))


def _is(name: str, atom: MmaAtom) -> bool:
    return any(kind.name == name for kind in atom.cpp_types[:1])


def traits(atom: MmaAtom, *arguments: Any) -> MmaAtom:
    """`MMA_Traits<arguments...>`, which may derive from the traits of another operation."""
    return replace(atom, cpp_types=(_of("MMA_Traits", *arguments), _Type("MMA_Traits", None)))


def wrapped(atom: MmaAtom) -> MmaAtom:
    """`MMA_Atom<atom>`, unless it is one already."""
    if _is("MMA_Atom", atom):
        return atom
    base = atom if _is("MMA_Traits", atom) else wrapped(traits(atom, atom))
    return replace(atom, cpp_types=(_of("MMA_Atom", atom), *base.cpp_types))


def tiling(mma: TiledMma, atoms: CuteLayout) -> TiledMma:
    atom = wrapped(mma.atom)
    own = _of("TiledMMA", atom, append(atoms, rank=3), mma.permutation)
    return replace(mma, atom=atom, cpp_types=(own, *atom.cpp_types))
