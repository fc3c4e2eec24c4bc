"""What to try for a name that has no value: the text's clues, usual values, and then any."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import cache
from math import log2

from tilescope.dialects.document import Options
from tilescope.errors import Offer
from tilescope.interpreter.launches import CHOICE
from tilescope.interpreter.likely import Clues, last_word
from tilescope.interpreter.reading import SharedReading

USUAL = "a usual value"
FOUND = "found by trial"
# For names about which the text says nothing. The first pattern that is found counts.
_USUAL_VALUES = (
    (r"^sizeof\(.*([Aa]cc|LSE|:DData)", "4"),
    (r"^sizeof\(", "2 4"),
    (r"type\.width$", "16 32"),
    (r"([Aa]cc|LSE|:[CD])DataType$|Accum\w*$", "float"),
    (r"(DataType|Element[A-Z]?|elem_type)$|^T[ABC]?$", "half_t float"),
    (r"^(D[Tt]ype[A-Z]{0,2}|(scalar|input|output)_t|T(in|out))$", "half_t float"),
    (r"^(Cta)?TileShape_?(MNK)?$", "Shape<_128,_128,_64> Shape<_128,_128,_128>"),
    (r"^ClusterShape_?(MNK)?$", "Shape<_1,_1,_1>"),
    (r"^(thread|block)Idx\.|canonical_warp\w*_idx", "0"),
    (r"(^|:)k?([Ii]s|[Hh]as|[Uu]se|Pad|Transpose)[A-Z_]\w*$", "0 1"),
    (r"(?i)(block_?size|n(um)?_?threads)$", "256 128"),
    (r"(?i)(n(um)?_?warps|:?MWarps?|WarpPerBlock_M\d?)$", "4 2 1"),
    (r"(NWarp|WarpPerBlock_N|Repeat_[MNK]|Vector_M|ThreadPerWarp_M|WaveGroups)\d?$", "1 2 4"),
    (r"ThreadPerWarp_N$", "64"),
    (r"FixedVectorSize$", "0"),
    (r"^CK_\w+$", "1 0"),
    (r"VectorLoadSize$", "16"),
    (r"(Warp\w*|WG)::kK$", "16 8"),
    (r"(Warp\w*|WG)::k[MN]$|PerX[Dd][Ll]$", "32 16"),
    (r"WarpTile$", "sequence<32,32,16> sequence<16,16,32>"),
    (r"BlockWarps$", "sequence<4,1,1> sequence<1,4,1> sequence<2,2,1>"),
    (r"(?i)(pack\w?|vector(size|_)\w?|alignment\w*|splits)$", "8 4"),
    (r"(?i)(stages?|prefetch\w{0,2})$", "2 3"),
    (r"(?i)(head_?dim\w?|BlockLength)$", "128 64"),
    (r"(?i)(^|:|\.)(kK\d?|k?KPerBlock|bK|k?(block|tile)_?(size_)?K)$", "32 64"),
    (r"(?i)(^|:|\.)(k[MN]\d?|k?[MN]+PerBlock|b[MN]|k?(block|tile)_?(size_)?[MN])$", "128 64"),
    (r"(?i)^([mnk]|ld[a-d])$", "1024"),
    (r"(^|[._])(stride|seq_?len)(_\w+)?(\[\d\])*$", "1024"),
)
_ITEM = re.compile(r"(?:(?<=WarpTile)|(?<=BlockWarps))::(?:at|get)\([0-2]\)$")
"""Of a sequence whose usual value is offered whole."""
_NUMBER = re.compile(r"(?<![\w.])[1-9]\d*")
_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)
_ANY_NUMBER = "8"
_CALL = re.compile(r"(?<!sizeof)(?<!at)(?<!get)\(")
_RUNS_CODE = re.compile(r"(?<!at<\d)(?<!get<\d)>\(|\)(?:\.|::)")
_WITH_ITS_MEMBER = re.compile(r"(?<![:.\w])(\w+)(?:(?:\(\)|\{\})?(?:::|\.)(\w+))?")
_MOST_TYPES = 4


class Candidates:
    def __init__(self, reading: SharedReading, options: Options, clues: Clues) -> None:
        self._reading, self._options, self.clues = reading, options, clues
        self._types, self._traits = cache(self._types_for), cache(self._traits_for)
        self._offers = {name: [offer] for name, offer in options.taken.items()}

    def asked_for(self, names: Sequence[str], given: Iterable[str]) -> dict[str, list[Offer]]:
        """The keys that would answer `names`, each with its values, the likeliest first."""
        known = {*given, *self._options.defines}
        for name in names:  # One member may show that all of a type's are better asked for as one.
            self._key(name, known)
        keys = dict.fromkeys(self._key(name, known) for name in names)
        known |= {f"sizeof({key})" for key in keys}
        return {key: self._of(key) for key in keys if key not in known}

    def is_arbitrary(self, name: str) -> bool:
        return self._of(name)[0].reason == FOUND

    def urgency(self, name: str) -> int:
        """A launch may settle the rest. An arbitrary value, or a thread, may not matter."""
        return 2 if name == CHOICE else not (self.is_arbitrary(name) or "threadIdx" in name)

    def near(self, name: str, now: Offer, resized: bool) -> list[Offer]:
        """Its other candidates; and then `now` with one size changed, the least changed first."""
        offers = dict(self._of(name))
        is_fixed = name in (CHOICE, *self._options.taken) or name.startswith("sizeof(")
        is_fixed |= not resized or offers.keys() == {"0", "1"}
        numbers = () if is_fixed else _NUMBER.finditer(now.value)
        changes = sorted(
            (abs(log2(size) - log2(int(at[0]))), -size, at.span())
            for at in numbers
            for size in _SIZES
        )
        for _, size, (start, end) in changes:
            offers.setdefault(f"{now.value[:start]}{-size}{now.value[end:]}", FOUND)
        return [Offer(*pair) for pair in offers.items() if pair[0] != now.value]

    def _key(self, name: str, known: set[str]) -> str:
        """A policy is one type, and not a list of its members. A sequence is one value."""
        meaning: str = getattr(name, "meaning", name)
        key = _ITEM.sub("", name)
        for at in _WITH_ITS_MEMBER.finditer(meaning):
            if (word := at[1]) in self.clues.type_parameters - known and word != key:
                if types := self._offers.get(word) or self._types(word, at[2] or ""):
                    self._offers[word] = types
                    return word
                needed = at[2] if self._is_type(key) and not self._suggested(key) else ""
                if at.start() == 0 and at[2] and (traits := self._traits(word, needed)):
                    self._offers[word] = traits
                    return word
                needs_it = _RUNS_CODE.search(meaning) and not self._suggested(key)
                if at.start() == 0 and (needs_it or word in self._offers):
                    self._offers[word] = []
                    return word
        return key

    def _of(self, name: str) -> list[Offer]:
        if name not in self._offers:
            types = self.clues.type_parameters
            # A function that is not known is no constant, unless it is a member of a parameter.
            is_constant = not _CALL.search(name) or name.partition("::")[0] in types
            anything = [_ANY_NUMBER] * (is_constant and not self._is_type(name))
            found = self._suggested(name) or dict.fromkeys(anything, FOUND)
            self._offers[name] = [Offer(*pair) for pair in found.items()]
        return self._offers[name]

    def _is_type(self, name: str) -> bool:
        """Or else an object, such as a tensor: no number stands for it."""
        return name in self.clues.type_parameters or last_word(name) in self.clues.no_numbers

    def _traits_for(self, parameter: str, needed: str) -> list[Offer]:
        """A template is offered by its bare name, and its own parameters are asked for next.

        One that takes types is no easier to give than its members, unless a type of it is `needed`.
        """
        headers = self._reading.headers
        found = self.clues.traits_for(parameter, headers.texts() if headers else (), bool(needed))
        if headers and needed and not found:
            found = self.clues.traits_for(parameter, headers.texts_with_type(needed), True)
        return [Offer(*pair) for pair in found.items()][:_MOST_TYPES]

    def _suggested(self, name: str) -> dict[str, str]:
        if name == CHOICE:
            programs = self._reading.programs
            choices = [pair for program in programs for pair in program.launches.choices().items()]
            said = ", ".join(f"{line} ({what})" for line, what in choices[:6])
            return {str(line): f"one of {said}" for line, _ in choices}
        found = {v: why for v, why in self.clues.about(name).items() if v != last_word(name)}
        plain = re.sub(r"_+\b", "", name)
        usual = next((values for pattern, values in _USUAL_VALUES if re.search(pattern, plain)), "")
        if (dtype := self._options.dtype) and name.startswith("sizeof(") and dtype.bits >= 8:
            return {str(dtype.bits // 8): "the size of --dtype"}
        # What a branch tests for is more often the exception than the rule.
        firm = {value: why for value, why in found.items() if not why.startswith("tested")}
        return firm | {value: found.get(value, USUAL) for value in usual.split()} | found

    def _types_for(self, parameter: str, member: str) -> list[Offer]:
        """What is passed for it; then what is named after it, and most like the text's own."""
        headers = self._reading.headers
        found = self.clues.types_for(parameter, member, headers.texts() if headers else ())

        def distance(value: str) -> tuple[bool, float]:
            structs = self.clues.own_structs[:_MOST_TYPES] if value.isidentifier() else ()
            likeness = (SequenceMatcher(None, value, own).ratio() for own in structs)
            return found[value].startswith("declared"), -max(likeness, default=0)

        return [Offer(value, found[value]) for value in sorted(found, key=distance)[:_MOST_TYPES]]
