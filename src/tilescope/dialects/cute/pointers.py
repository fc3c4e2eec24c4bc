"""The pointers that stand in front of a printed tensor's layout."""

import re

from tilescope.core.dtypes import dtype_named
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra.layout import Pointer, PointerFlag, swizzle_period
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.errors import Error

_FIELDS = r"<(?P<b>\d{1,2}), ?(?P<m>\d{1,2}), ?(?P<s>-?\d{1,2})>"
_ADDRESS = r"0x(?P<address>[\da-fA-F]{1,16})"
_ATTRIBUTES = (
    rf"(?P<type>\w{{1,20}}), ?\w{{1,20}}(?:, ?align<(?P<align>\d{{1,9}})>)?(?:, ?S{_FIELDS})?"
)
_SPELLINGS = (
    rf"(?:Sw{_FIELDS}_)?(?:[gsr]mem_)?(?P<sparse>sparse<\d{{1,3}}>_)?(?:(?:sub)?ptr|tmem_)"
    rf"\[(?P<bits>\d{{1,4}})b\]\((?:{_ADDRESS}(?:\.(?P<part>[\da-f]{{1,4}}))?|unset|\(nil\)|0)\)",
    rf"(?:!cute\.)?ptr<{_ATTRIBUTES}>",
    rf"raw_ptr\({_ADDRESS}: ?{_ATTRIBUTES}\)",
    rf"!cute\.memref<{_ATTRIBUTES}, ?\"",
    rf"{_ADDRESS}@\w{{1,20}}",
    r"[GU]MMA::DescriptorIterator",
)
STARTS = (
    r"(?:[gsr]mem_)?(?:sparse<\d{1,3}>_)?(?:(?:sub)?ptr|tmem_)\[\d|raw_ptr\(0x"
    r"|[GU]MMA::DescriptorIterator"
)


def pointer_at(text: str, start: int) -> tuple[Pointer | PointerFlag, int] | None:
    """The pointer that is printed at `start`, if any, and where it ends."""
    head = text[start : start + 160]
    if not any(sign in head for sign in ("ptr", "mem", "@", "Iterator")):
        return None
    found = next(filter(None, (re.match(spelling, head) for spelling in _SPELLINGS)), None)
    if not found:
        return None
    parts, end = found.groupdict(), start + found.end()
    if parts.get("sparse"):
        raise Error(
            "sparse pointers, whose offsets count elements that are not stored, are not read"
        )
    swizzle = Swizzle(*map(int, found.group("b", "m", "s"))) if parts.get("b") else None
    dtype = dtype_named(parts["type"]) if parts.get("type") else None
    if parts.get("bits"):
        flag = PointerFlag(int(parts["bits"]))
        if found[0] == str(flag):
            return flag, end
        dtype = untyped(flag.bits)
    address = int(parts.get("address") or "0", 16) * 8
    if dtype and "subptr" in found[0]:
        address += int(parts["part"] or "0", 16) * dtype.bits
    printed = found[0]
    if printed.startswith("!cute.memref"):
        printed = "ptr" + printed.removeprefix("!cute.memref").rstrip(', "') + ">"
    space = next((name for name in ("gmem", "rmem") if name in printed), "")
    return Pointer(printed, dtype, swizzle, address, space=space), end


def without_banks(pointer: Pointer) -> str:
    """What its offsets are, if they are no places in shared or global memory."""
    if "tmem" in pointer.printed:
        return "addresses in tensor memory"
    if pointer.space == "rmem":
        return "places in one thread's registers"
    return "steps of a descriptor" * ("DescriptorIterator" in pointer.printed)


def pointer_notes(pointer: Pointer) -> list[str]:
    """What a tensor's offsets mean, where they are not simply elements from its pointer."""
    if pointer.is_transformed:
        return ["These are the coordinates that each element is computed from, and not its value."]
    if "tmem" in pointer.printed:
        return ["These are tensor-memory addresses: the lane is above the column's bits."]
    if "DescriptorIterator" in pointer.printed:
        return ["The offsets of a descriptor count units of 16 bytes, not elements."]
    if not (swizzle := pointer.swizzle) or not swizzle.bits:
        return []
    period = swizzle_period(swizzle)
    if phase := pointer.phase // 8:
        return [
            f"The pointer is {phase} bytes past a multiple of {period}, and {swizzle} acts on the "
            "address, so the offsets differ from those of an aligned tensor."
        ]
    aligned = re.search(r"align<(\d+)>", pointer.printed)
    if "0x" not in pointer.printed and not (aligned and int(aligned[1]) >= period):
        return [f"The pointer is taken to be aligned to {period} bytes, the swizzle's period."]
    return []
