"""Handing blocks to workers, so that each controller is tuned once and nobody waits for it."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from bppid import progress
from bppid.batches.blocks import Done
from bppid.batches.plan import Cut
from bppid.batches.pools import Pool
from bppid.errors import InputError

_MOST_QUEUED = 16  # blocks for each worker, so that it never waits for the next
_MOST_LOSSES = 3
_LONG = 0.4  # seconds; this much work fills a worker's queue, and such a tuning is kept
_BRIEF = 0.02  # seconds of runs, which may keep other blocks waiting for their tuning
_POLLING = 0.05  # seconds between looks for new workers

_kept: deque[tuple[str, list[Any] | None]] = deque(maxlen=16)  # tunings, for later batches


class _Job(NamedTuple):
    number: int
    runs: bool  # or else it only tunes
    seconds: float
    share: float  # of a worker's queue


def seconds_for(cuts: Mapping[int, Cut]) -> float:
    """Return roughly how long one worker would take."""
    tunings = {cut.tuning: cut.tuning_time for cut in cuts.values()}
    tunings |= {tuning: 0.0 for tuning, _ in list(_kept)}
    return sum(tunings.values()) + sum(cut.run_time for cut in cuts.values())


class Dispatch:
    """The first block that needs a controller tunes it, and the others are held until it has."""

    def __init__(self, cuts: Mapping[int, Cut], pools: Sequence[Pool]) -> None:
        self._cuts, self._pools, self._ready = cuts, pools, deque(cuts)
        self._needed = Counter(cut.tuning for cut in cuts.values())
        self._tuned = dict(list(_kept))
        self._held: dict[str, list[int]] = {}
        self._sent: dict[Future[Done], tuple[_Job, Pool]] = {}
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
                job, pool = self._sent.pop(future)
                try:
                    done = pool.result(future)
                except pool.lost:
                    self._try_again(job.number)
                    continue
                spent += job.seconds
                self._pass_on(job, done.tuned)
                results += [(job.number, done)] * job.runs
            self._hand_out()
            yield from results

    def _hand_out(self) -> None:
        counts = {pool: pool.workers for pool in self._pools}
        for pool, workers in counts.items():
            taken = sum(job.share for job, holder in self._sent.values() if holder is pool)
            while (job := self._next(sum(counts.values()))) and taken + job.share <= workers:
                taken += job.share
                cut = self._cuts[self._ready.popleft()]
                if cut.tuning not in self._tuned:
                    self._held[cut.tuning] = [] if job.runs else [job.number]
                block = cut.block(self._tuned.get(cut.tuning))
                self._sent[pool.submit(block if job.runs else block.without_runs())] = job, pool

    def _next(self, workers: int) -> _Job | None:
        """Set aside the blocks that wait for a tuning, and describe the first that does not."""
        while self._ready and (cut := self._cuts[self._ready[0]]).tuning in self._held:
            self._held[cut.tuning].append(self._ready.popleft())
        if not self._ready:
            return None
        tunes = cut.tuning not in self._tuned
        runs = not (tunes and self._needed[cut.tuning] > 1 and cut.run_time > _BRIEF)
        seconds = tunes * cut.tuning_time + runs * cut.run_time
        # Queues shorten near the end, lest one worker be left with what another could have done.
        share = max(1 / _MOST_QUEUED, seconds / _LONG, 2 * workers / len(self._ready))
        return _Job(self._ready[0], runs, seconds, min(share, 1.0))

    def _pass_on(self, job: _Job, tuned: list[Any] | None) -> None:
        cut = self._cuts[job.number]
        if cut.tuning in self._held:
            self._tuned[cut.tuning] = tuned
            self._ready.extendleft(reversed(self._held.pop(cut.tuning)))
            if cut.tuning_time > _LONG:
                _kept.append((cut.tuning, tuned))
        self._needed[cut.tuning] -= job.runs
        if not self._needed[cut.tuning]:
            del self._tuned[cut.tuning]

    def _try_again(self, number: int) -> None:
        cut = self._cuts[number]
        self._losses[number] += 1
        if self._losses[number] >= _MOST_LOSSES:
            raise InputError(
                f"Workers keep dying while they run {cut.share.kind.label} on "
                f"{cut.share.study.name}.\nIf they are short of memory, use fewer; if the plant "
                "is Python, try it with bppid run. The same command then carries on."
            )
        self._ready.extendleft(sorted({number, *self._held.pop(cut.tuning, [])}, reverse=True))
