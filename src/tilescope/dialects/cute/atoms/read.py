"""The CuTe reader's way in to atoms and their tilings: as code, as prints and as PTX."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from tilescope import limits
from tilescope.core.gpus import target_named
from tilescope.core.layout import Layout
from tilescope.dialects.cute.atoms.atom import CopyAtom, CopyOperation, Instruction, MmaAtom
from tilescope.dialects.cute.atoms.names import AtomTemplate, with_atoms
from tilescope.dialects.cute.atoms.partition import over_tile, with_partitions
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.errors import TooLarge
from tilescope.interpreter.program import Vocabulary

_PRINT = re.compile(r"\b(?:ThrID|Thr ?Layout ?VMNK|Tiler[_ ]MN):(?!:)")
# Beside these, a PTX name is in a comment or in inline assembly, and is not what was asked about.
_CUTE_CODE = re.compile(
    r"\bLayout\s{0,9}<|\bmake_(?:layout|tiled|tensor)|_Atom\b|\bSM\d{2,3}_\w|\):\("
)
_COMMENT = re.compile(r"//.*")


def read_spelled(text: str, options: Options) -> Document | None:
    """The instructions of pasted prints or of PTX. None if `text` is neither."""
    found: Mapping[str, Callable[[], Instruction]]
    if _PRINT.search(text):
        from tilescope.dialects.cute.atoms.printed import printed

        found = printed(text)
    elif _CUTE_CODE.search(_COMMENT.sub("", text)):
        return None
    else:
        from tilescope.dialects.cute.atoms.ptx import spelled

        found = spelled(text, options)
    if len(found) < 2:
        return operands(next(iter(found.values()))(), options) if found else None
    if len(found) > limits.INSTRUCTIONS:
        raise TooLarge(f"the text has more than {limits.INSTRUCTIONS:,} different instructions")
    builders = {}
    for name, build in found.items():
        once = cache(build)
        for operand in "ABC" if "mma" in name else "SD":
            builders[f"{name}.{operand}"] = partial(_built_layout, once, operand)
    return Document(LazyLayouts(builders))


def extended(vocabulary: Vocabulary) -> Vocabulary:
    return with_partitions(with_atoms(vocabulary))


def is_instruction(value: Any) -> bool:
    return isinstance(value, Instruction | CopyOperation | AtomTemplate)


def operands(value: Any, options: Options) -> Document:
    """A, B and C of an MMA, or S and D of a copy."""
    if isinstance(value, AtomTemplate):
        value = value()
    if isinstance(value, CopyOperation):
        bits = value.usual.bits
        note = f"{value.name}'s elements are taken to be {bits} bits wide; --dtype changes that"
        value = value.of(options.dtype) if options.dtype else value.of(value.usual, (note,))
    matmul = value.operands == MmaAtom.operands
    return Document(
        LazyLayouts({name: partial(_layout, value, name) for name in value.operands}),
        matmul=matmul,
        b_is_n_by_k=matmul,
        target=target_named(value.target) if value.target else None,
    )


def _layout(instruction: Instruction, name: str) -> Layout:
    target = target_named(instruction.target) if instruction.target else None
    operand = instruction.operand(name)
    layout = replace(operand.layout(), target=target)
    if isinstance(instruction, CopyAtom) or operand.per_cta:
        return layout

    def over(tile: tuple[int, ...]) -> Layout:
        return replace(over_tile(instruction, name, tile), target=target)

    return replace(layout, motion=layout.motion._replace(over=over))


def _built_layout(build: Callable[[], Instruction], name: str) -> Layout:
    return _layout(build(), name)
