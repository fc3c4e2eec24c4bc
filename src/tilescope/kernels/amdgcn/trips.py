"""A wave's registers during a leap. A word that changes from trip to trip has a row for each."""

from typing import Any

import numpy as np

from tilescope.kernels.amdgcn.masks import Maybe, bounds
from tilescope.kernels.amdgcn.wave import UNSET, WORD, LaneWord, drifts, spread
from tilescope.kernels.leaps import TripsDiffer
from tilescope.kernels.trace import Addresses, Lanes

Registers = dict[str, LaneWord]


class TrialRegisters(Registers):
    """It holds what a trip wrote. What is read before that is guessed, and has to be proved."""

    def __init__(
        self, start: Registers, before: Registers, after: Registers, reach: int, lanes: int
    ) -> None:
        super().__init__()
        self.start, self.before, self.after = start, before, after
        self.trips, self.lanes = np.arange(reach, dtype=np.int64)[:, None], lanes
        self.guessed: dict[str, LaneWord | None] = {}

    def get(self, register: str, default: Any = None) -> Any:
        if register in self:
            return self[register]
        if register not in self.guessed:
            self.guessed[register] = self._guess(register)
        return self.guessed[register] or default

    def __iter__(self) -> Any:
        return iter({*self.start, *self.keys()})

    def _guess(self, register: str) -> LaneWord | None:
        now = self.start.get(register)
        before, after = self.before.get(register, UNSET), self.after.get(register, UNSET)
        words = now or UNSET, before, after
        if not now or any(w.known == 0 or w.halves or isinstance(w.data, Maybe) for w in words):
            return now
        stride = after.data - before.data
        return now._replace(data=now.data + self.trips * stride & WORD) if np.any(stride) else now

    def proved(self) -> int:
        """How many trips start as they were guessed to."""
        pairs = ((guess or UNSET, self.get(name, UNSET)) for name, guess in self.guessed.items())
        return min((self._leads_on(*pair) for pair in pairs), default=len(self.trips))

    def _leads_on(self, guess: LaneWord, end: LaneWord) -> int:
        reach = len(self.trips)
        if guess is end:
            return 1 if drifts(guess.data) else reach
        is_plain = not any(isinstance(x, Maybe) for x in (guess.data, end.data, guess.known))
        if not is_plain or guess[1:-1] != end[1:-1] or bool(guess.halves) != bool(end.halves):
            return 1
        if guess.halves and end.halves:
            return min(map(self._leads_on, guess.halves, end.halves))
        if guess.known == 0:
            return reach
        starts, ends = (np.broadcast_to(w.data, (reach, self.lanes)) for w in (guess, end))
        wrong = (starts[1:] != ends[:-1])[:, spread(bounds(guess.known)[1], self.lanes)].any(axis=1)
        return int(wrong.argmax()) + 1 if wrong.any() else reach

    def after_trips(self, trips: int) -> Registers:
        return self.start | {name: _on_trip(word, trips - 1) for name, word in self.items()}


def _on_trip(word: LaneWord, trip: int) -> LaneWord:
    if word.halves:
        low, high = word.halves
        word = word._replace(halves=(_on_trip(low, trip), _on_trip(high, trip)))
    if not drifts(word.data):
        return word
    row = word.data[trip]
    return word._replace(data=int(row[0]) if len(row) == 1 else row.copy())


def common_drift(addresses: Addresses, active: Lanes) -> Addresses:
    """How far all active threads have moved on each trip. `addresses` has a row for each."""
    moved = addresses[:, active]
    moved = moved - moved[0]
    apart = (moved != moved[:, :1]).any(axis=1)
    if apart.any():
        raise TripsDiffer(int(apart.argmax()))
    return np.array(moved[:, 0])
