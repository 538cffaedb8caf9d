"""Handing blocks to workers, so that each controller is tuned once and nobody waits for it."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from bppid import progress
from bppid.batches.blocks import Done
from bppid.batches.plan import Cut
from bppid.batches.pools import QUEUE, Pool
from bppid.errors import InputError

_MOST_LOSSES = 3
_LONG_TUNING = 0.4  # seconds; nothing is queued behind a block that has this to do
_POLLING = 0.05  # seconds between looks for new workers


class _Sent(NamedTuple):
    number: int
    pool: Pool
    places: int  # of the pool's room


def seconds_for(cuts: Mapping[int, Cut]) -> float:
    """Return roughly how long one worker would take."""
    tunings = {cut.tuning: cut.tuning_time for cut in cuts.values()}
    return sum(tunings.values()) + sum(cut.run_time for cut in cuts.values())


class Dispatch:
    """The first block that needs a controller tunes it, and the others are held until it has."""

    def __init__(self, cuts: Mapping[int, Cut], pools: Sequence[Pool]) -> None:
        self._cuts, self._pools, self._ready = cuts, pools, deque(cuts)
        self._needed = Counter(cut.tuning for cut in cuts.values())
        self._tuned: dict[str, list[Any] | None] = {}
        self._held: dict[str, list[int]] = {}
        self._sent: dict[Future[Done], _Sent] = {}
        self._losses = Counter[int]()

    def results(self, task: str) -> Iterator[tuple[int, Done]]:
        """Yield each block's number and results, as it finishes."""
        total, spent = seconds_for(self._cuts), 0.0
        self._hand_out()
        while self._ready or self._sent:
            if self._sent:
                progress.report(task, min(spent / total, 0.999))
            finished, _ = wait(self._sent or [Future()], _POLLING, FIRST_COMPLETED)
            results = []
            for future in finished:
                number, pool, _ = self._sent.pop(future)
                cut = self._cuts[number]
                try:
                    results.append((number, pool.result(future)))
                except pool.lost:
                    self._try_again(number)
                    continue
                spent += cut.run_time + cut.tuning_time * (cut.tuning in self._held)
                self._pass_on(cut.tuning, results[-1][1].tuned)
            self._hand_out()
            yield from results

    def _hand_out(self) -> None:
        for pool in self._pools:
            room = pool.room - sum(sent.places for sent in self._sent.values() if sent.pool is pool)
            while room > 0 and self._ready:
                number = self._ready.popleft()
                cut, places = self._cuts[number], 1
                if cut.tuning in self._held:
                    self._held[cut.tuning].append(number)
                    continue
                if cut.tuning not in self._tuned:
                    self._held[cut.tuning] = []
                    places = QUEUE if cut.tuning_time > _LONG_TUNING else 1
                future = pool.submit(cut.block(self._tuned.get(cut.tuning)))
                self._sent[future], room = _Sent(number, pool, places), room - places

    def _pass_on(self, tuning: str, tuned: list[Any] | None) -> None:
        if tuning in self._held:
            self._tuned[tuning] = tuned
            self._ready.extendleft(reversed(self._held.pop(tuning)))
        self._needed[tuning] -= 1
        if not self._needed[tuning]:
            del self._tuned[tuning]

    def _try_again(self, number: int) -> None:
        cut = self._cuts[number]
        self._losses[number] += 1
        if self._losses[number] >= _MOST_LOSSES:
            raise InputError(
                f"Workers keep dying while they run {cut.share.kind.label} on "
                f"{cut.share.study.name}.\nIf they are short of memory, use fewer; if the plant "
                "is Python, try it with bppid run. The same command then carries on."
            )
        self._ready.extendleft([*reversed(self._held.pop(cut.tuning, [])), number])
