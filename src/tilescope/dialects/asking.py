"""Ask for every missing value at once, with likely ones as a line to paste.

A value often hides the need for others, as behind `if constexpr`. So the text is read again with
the likely values, to see what it asks for next and whether they suit it. Those readings are thrown
away, and are made only if the error is shown.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tilescope.dialects.document import Document, Options
from tilescope.dialects.options import checked_options
from tilescope.errors import Error, Missing, Offer
from tilescope.interpreter.launches import CHOICE
from tilescope.interpreter.likely import Clues, last_word
from tilescope.interpreter.program import Program
from tilescope.interpreter.values import merged, missing

_USUAL = "a usual value"
# For names about which the text says nothing. The first pattern that is found counts.
_USUAL_VALUES = (
    (r"^sizeof\(.*([Aa]cc|LSE|:DData)", "4"),
    (r"^sizeof\(", "2 4"),
    (r"([Aa]cc|LSE|:[CD])DataType$|Accum\w*$", "float"),
    (r"(DataType|Element[A-Z]?|elem_type)$|^T[ABC]?$", "half_t float"),
    (r"^(thread|block)Idx\.", "0"),
    (r"(^|:)k?([Ii]s|[Hh]as|[Uu]se|Pad|Transpose)[A-Z_]\w*$", "0 1"),
    (r"(?i)(block_?size|n(um)?_?threads)$", "256 128"),
    (r"(?i)(n(um)?_?warps|:?MWarps?|WarpPerBlock_M\d?)$", "4 2 1"),
    (r"(NWarp|WarpPerBlock_N|Repeat_[MNK]|Vector_M|ThreadPerWarp_M|WaveGroups)\d?$", "1 2 4"),
    (r"ThreadPerWarp_N$", "64"),
    (r"FixedVectorSize$", "0"),
    (r"VectorLoadSize$", "16"),
    (r"(Warp\w*|WG)::kK$", "16 8"),
    (r"(Warp\w*|WG)::k[MN]$|PerX[Dd][Ll]$", "32 16"),
    (r"WarpTile$", "sequence<32,32,16> sequence<16,16,32>"),
    (r"BlockWarps$", "sequence<4,1,1> sequence<1,4,1> sequence<2,2,1>"),
    (r"(?i)(pack\w?|vector(size|_)\w?|alignment\w*|splits)$", "8 4"),
    (r"(?i)(stages?|prefetch\w{0,2})$", "2 3"),
    (r"(?i)(head_?dim\w?|BlockLength)$", "128 64"),
    (r"(?i)(^|:|\.)(kK\d?|k?KPerBlock|bK|k?(block|tile)_?K)$", "32 64"),
    (r"(?i)(^|:|\.)(k[MN]\d?|k?[MN]+PerBlock|b[MN]|k?(block|tile)_?[MN])$", "128 64"),
    (r"(?i)^([mnk]|ld[a-d])$", "1024"),
)
_ITEM = re.compile(r"(?:(?<=WarpTile)|(?<=BlockWarps))::(?:at|get)\([0-2]\)$")
"""Of a sequence whose usual value is offered whole."""
_MOST_READINGS = 24
_MOST_WORK = 3_000_000
"""Of all the readings together, in characters. Some three seconds."""
_CHARACTERS_FOR_A_STEP = 40
_MOST_EXPLAINED = 12


@dataclass(frozen=True)
class FollowUp:
    """How to complete one `Missing`."""

    read: Callable[[Options], Document]
    options: Options
    programs: Sequence[Program]
    characters: int
    layouts: tuple[str, ...] = ()
    """Those that were asked for; without any, the main ones."""

    def __call__(self, error: Missing) -> Missing:
        trial = _Trial(self)
        outcome = trial.followed(error)
        for name, value in trial.alternatives() if outcome else ():
            before, trial.values[name] = trial.values[name], value
            if trial.followed(trial.outcome()) is None:
                outcome = None
                break
            trial.values[name] = before
        return _asking(error, trial.offers(), outcome)


@dataclass
class _Trial:
    follow_up: FollowUp
    candidates: dict[str, dict[str, str]] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        programs = self.follow_up.programs
        self.clues = Clues([node for program in programs[:1] for node in program.statements])
        work = self.follow_up.characters + _CHARACTERS_FOR_A_STEP * sum(p.steps for p in programs)
        self.readings = min(_MOST_READINGS, _MOST_WORK // (work + 1))

    def followed(self, outcome: Error | None) -> Error | None:
        """What is left once each name that is asked for has its likeliest value."""
        while isinstance(outcome, Missing) and outcome.option == "defines":
            names = (_ITEM.sub("", name) for name in outcome.names)
            new = [name for name in names if name not in self.candidates]
            self.candidates |= {name: self._candidates(name) for name in new}
            values = {name: next(iter(found)) for name in new if (found := self.candidates[name])}
            if not values:
                break
            self.values |= values
            outcome = self.outcome()
        return outcome

    def outcome(self) -> Error | None:
        if self.readings <= 0:
            return Missing("untried")
        self.readings -= 1
        options = self.follow_up.options
        defines = {**checked_options(defines=self.values).defines, **options.defines}
        errors = []
        try:
            document = self.follow_up.read(replace(options, defines=defines))
        except Error as error:
            return error
        asked = self.follow_up.layouts
        # With values, a tiled copy is listed as its sides, and so under other names.
        sides = [n for n in document.layouts if n.rpartition(".")[0] in asked]
        kept = [name for name in asked if name in document.layouts]
        for name in [*kept, *sides] or asked or document.main_names:
            try:
                document.pick(name)
            except Error as error:
                errors.append(error)
        wanted = [error for error in errors if isinstance(error, Missing)]
        return merged(wanted) if wanted else next(iter(errors), None)

    def alternatives(self) -> Iterator[tuple[str, str]]:
        """Other values, to be tried one at a time while readings are left."""
        for name, found in list(self.candidates.items()) if all(self.candidates.values()) else ():
            yield from ((name, value) for value in list(found)[1:3] if self.readings > 0)

    def offers(self) -> dict[str, Offer | None]:
        return {
            name: Offer(self.values[name], found[self.values[name]]) if found else None
            for name, found in self.candidates.items()
        }

    def _candidates(self, name: str) -> dict[str, str]:
        if name == CHOICE:
            choices = [
                pair for p in self.follow_up.programs for pair in p.launches.choices().items()
            ]
            said = ", ".join(f"{line} ({what})" for line, what in choices[:6])
            return {str(line): f"one of {said}" for line, _ in choices}
        found = {v: why for v, why in self.clues.about(name).items() if v != last_word(name)}
        usual = next((values for pattern, values in _USUAL_VALUES if re.search(pattern, name)), "")
        # What a branch tests for is more often the exception than the rule.
        firm = {value: why for value, why in found.items() if not why.startswith("tested")}
        return firm | {value: found.get(value, _USUAL) for value in usual.split()} | found


def _asking(error: Missing, offers: Mapping[str, Offer | None], outcome: Error | None) -> Missing:
    likely = {name: offer for name, offer in offers.items() if offer}
    if not likely:
        return error
    flags = [f"{name}={offer.value if offer else '?'}" for name, offer in offers.items()]
    lines = [" ".join(f"-D {shlex.quote(flag)}" for flag in flags)]
    told = [f"{name}: {offer.reason}" for name, offer in likely.items() if offer.reason != _USUAL]
    lines += told[:_MOST_EXPLAINED]
    if len(told) < len(likely):
        lines.append(f"{'the others' if told else 'these'} are only usual for such names")
    if outcome and not isinstance(outcome, Missing) and len(likely) == len(offers):
        lines.append(f"as they stand they do not suit: {outcome.message.splitlines()[0]}")
    hint = "\n  ".join(["give values; these are likely, and none is assumed:", *lines])
    message = error.message if tuple(offers) == error.names else missing(offers, None).message
    fuller = Missing(
        message, error.span, f"{hint}\n{_advice(error)}".rstrip(), option="defines", names=offers
    )
    fuller.likely = likely
    return fuller


def _advice(error: Missing) -> str:
    """What its hint says besides the flags."""
    return (error.hint or "").replace(missing(error.names, None).hint or "", "").lstrip("\n; ")


def together(errors: list[Missing]) -> Missing:
    """One error for several layouts of a document."""
    error = merged(errors)
    advice = next((_advice(e) for e in errors if e.option == "defines" and _advice(e)), "")
    if advice and error not in errors:
        error.hint = f"{error.hint}; {advice}"
    if follow_ups := [e.follow_up for e in errors if isinstance(e.follow_up, FollowUp)]:
        layouts = tuple(name for follow_up in follow_ups for name in follow_up.layouts)
        error.follow_up = replace(follow_ups[0], layouts=layouts)
    return error
