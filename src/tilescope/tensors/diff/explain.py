"""From mismatches to a cause: set the rounding aside, explain the rest, and say what is left."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from tilescope.core.layout import Layout
from tilescope.ir.evaluate import Array
from tilescope.tensors.diff import rules
from tilescope.tensors.diff.blame import Blame, blame, wrong_tiles
from tilescope.tensors.diff.finding import FEWEST_FAULTS, MOST_LEFT, Cause, Finding
from tilescope.tensors.diff.moves import find_move
from tilescope.tensors.diff.noise import Gauge, Noise, are_shared, live
from tilescope.tensors.diff.regions import region, without_strays
from tilescope.tensors.diff.scan import Pairs, Scan
from tilescope.tensors.diff.tally import ROUNDED, BlockMap, Faults, Tally, classes_of
from tilescope.tensors.diff.tolerance import Tolerance, distance, widened
from tilescope.tensors.tensor import values_in
from tilescope.wording import counted

UNEXPLAINED = "No pattern explains them: no common bit, region, move or factor, nor rounding."
_SHARED = (
    "The errors are as small as {}, but rows and columns share them, which rounding does not "
    "explain. A sum may lack a term or have one too many: check the loop over K."
)
_CORNER = 128


class Inquiry:
    """The search for the cause of a tally's mismatches."""

    rounding: Tolerance | None = None
    """What the finding allows for rounding, if that accounts for some mismatches as they stand."""

    def __init__(
        self, scan: Scan, tally: Tally, layout: Layout | None, tile: tuple[int, ...] | None
    ) -> None:
        self.scan, self.total, self.layout, self.tile = scan, tally.count, layout, tile
        self.map = tally.map
        self.gauge = Gauge((scan.got.dtype, scan.want.dtype), scan.background, scan.tolerance)
        self.bits: dict[str, int] = {}

    def finding(self) -> Finding:
        silence = self.gauge.silence
        noise = self.gauge.measure(*self.scan.background[1:]) or silence
        graded = BlockMap(self.scan.shape)
        graded.classes = np.minimum(self.map.classes, ROUNDED)
        faults = self._faults(noise, onto=graded if noise.tolerance != silence.tolerance else None)
        few = faults.count < max(FEWEST_FAULTS, self.total / 1000)
        if few and noise is not silence and (found := self._hidden_in(noise)):
            return _concluded(found)
        if few and self.gauge.needs_narrow_sums(noise) and are_shared(self._corner_errors()):
            return Finding(None, [_SHARED.format(noise.words)], silence, 0, self.total)
        if faults.count < self.total:
            self.rounding, self.map = noise.tolerance, graded
        if not faults.count:
            return Finding("rounding", [self._rounding_alone(noise)], noise, self.total, 0)
        return _concluded(self._explained(faults, noise))

    def _faults(
        self,
        noise: Noise,
        keep: Callable[[Pairs], Array] | None = None,
        onto: BlockMap | None = None,
    ) -> Faults:
        def beyond_noise() -> Iterator[Pairs]:
            for batch in self.scan:
                if noise.tolerance != self.scan.tolerance:
                    batch = batch.only(~noise.tolerance.close(batch.got, batch.want))
                if onto:
                    onto.add(batch.flat, classes_of(batch))
                yield batch.only(keep(batch)) if keep and batch.flat.size else batch

        return Faults(self.scan.shape, self.tile, beyond_noise())

    def _corner_errors(self) -> Array:
        """Of the last two axes, at their start."""
        *batches, rows, columns = (1, 1, *self.scan.shape)
        sides = [*[1] * len(batches), min(rows, _CORNER), min(columns, _CORNER)]
        corner = list(map(range, sides[2:]))
        got, want = (widened(values_in(t, corner)) for t in (self.scan.got, self.scan.want))
        return np.reshape((got - want).real, sides[-2:])

    def _hidden_in(self, noise: Noise) -> Finding | None:
        """A fault as small as rounding, which shows by following a rule or keeping to a place."""
        if noise.shrinks or noise.level <= 2**-20:  # No fault hides in f32's own rounding.
            return None
        faults = self._faults(self.gauge.silence)
        if faults.count < faults.size / 64:  # Only the tail of the noise.
            return None
        if found := self._by_value(faults, self.gauge.silence):
            return found
        # Where there is a mask or padding, honest rounding keeps to the rest.
        if live(*self.scan.background[1:]).mean() < 0.95:
            return None
        cause, sentences = self._places(faults, blank=False, densest=0.5)
        return Finding(cause, sentences, self.gauge.silence, 0, 0) if cause else None

    def _explained(self, faults: Faults, noise: Noise) -> Finding:
        core = self._core(faults, noise)
        blank = rules.blank(core, self.scan, noise)
        # Zeros and NaN match each other wherever they come from, which is no evidence of a move.
        if not blank and (found := self._by_value(faults, noise, core)):
            return found
        cause, sentences = self._places(core, blank=bool(blank))
        if blank and not cause and core.count > core.size * 0.9:
            cause = "region"
        sentences += [blank] if blank else rules.lean(core)
        rounded = self.total - faults.count
        if not sentences:
            sentences = [_no_pattern(faults.count) if rounded else UNEXPLAINED]
        if not cause:
            sentences += wrong_tiles(faults)
        unexplained = faults.count - core.count if cause else faults.count
        return Finding(cause, sentences, noise, rounded, unexplained)

    def _core(self, faults: Faults, noise: Noise) -> Faults:
        """The faults without a few strays: NaN among numbers, or those far from all the rest."""
        some_nan = 0 < faults.count - faults.finite <= faults.count * MOST_LEFT
        if some_nan:
            faults = self._faults(noise, lambda batch: batch.finite)
        if near := without_strays(faults):
            return self._faults(noise, lambda b: near(b.flat) & (b.finite | (not some_nan)))
        return faults

    def _by_value(self, faults: Faults, noise: Noise, core: Faults | None = None) -> Finding | None:
        core = core or faults
        common = self.gauge, noise, self.total
        # Values that count up make a move look like an offset, by line or with strays at its edge.
        rule = rules.find_rule(self.scan, faults, *common, by_line=False)
        if not rule or rule.unexplained > faults.count - faults.finite:
            move = find_move(self.scan, faults, *common, self.layout)
            if move and (not rule or move.unexplained < rule.unexplained):
                self.bits = blame(core, self.layout).bits
                return move
        if not (rule := rule or rules.find_rule(self.scan, faults, *common, by_line=True)):
            return None
        places = self._places(core, blank=False)[1] if core.count < core.size * 0.75 else []
        return rule._replace(sentences=[*rule.sentences, *places])

    def _places(
        self, faults: Faults, blank: bool, densest: float = 0
    ) -> tuple[Cause | None, list[str]]:
        """The owners or the region, whichever is the tighter, and the other if it adds to that."""
        owners, area = blame(faults, self.layout), region(faults)
        if faults.count < densest * min(owners.volume, area.volume if area else math.inf):
            return None, []
        self.bits = owners.bits
        if area and _region_says_it_all(area.volume, area.ragged and blank, owners, faults.count):
            return "region", area.sentences
        boxed = area.sentences if area else []
        if area and (area.ragged or area.volume < owners.volume) and area.volume < 2 * faults.count:
            return "region", [*boxed, *owners.findings, *wrong_tiles(faults)]
        if owners.findings:
            return "owners", [*owners.findings, *boxed, *wrong_tiles(faults)]
        return None, []

    def _rounding_alone(self, noise: Noise) -> str:
        worst = max(
            float((distance(b.got, b.want) / np.fmax(abs(widened(b.want)), noise.scale)).max())
            for b in self.scan
        )
        return (
            f"This looks like {noise.words}{'' if noise.narrower else ' alone'}: the errors are "
            f"at most {worst:.2g} of the values' size, with no pattern."
        )


def _region_says_it_all(volume: int, blank_tail: bool, owners: Blame, count: int) -> bool:
    is_full = count >= volume * 0.9 and volume < owners.volume
    return blank_tail or is_full or not owners.findings


def _no_pattern(count: int) -> str:
    which = "1 mismatch is" if count == 1 else f"{count:,} mismatches are"
    return f"{which} beyond rounding, with no common bit, region, move or factor."


def _concluded(found: Finding) -> Finding:
    """With a word on what the cause leaves."""
    left = []
    if found.cause and found.unexplained:
        verb = "does" if found.unexplained == 1 else "do"
        left.append(f"{counted(found.unexplained, 'mismatch')} {verb} not fit this, nor rounding.")
    if found.rounded:
        verb = "looks" if found.rounded == 1 else "look"
        kind = found.noise.words if found.noise.name else "rounding"
        count = counted(found.rounded, "mismatch")
        left.append(
            f"With that undone, {count} would remain, and {verb} like {kind}."
            if found.cause in ("move", "factor", "offset")
            else f"The other {count} {verb} like {kind}."
        )
    return found._replace(sentences=[*found.sentences, *left])
