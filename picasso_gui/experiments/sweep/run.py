"""Runs what is left of a sweep: in this thread at first, then on the workers once they are up."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from itertools import islice

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.experiments.sweep.journal import TrialJournal
from picasso_gui.experiments.sweep.pools import Pool
from picasso_gui.experiments.sweep.tally import Snapshot, Tally
from picasso_gui.experiments.sweep.trials import (
    Outcome,
    coarse_to_fine,
    input_notes,
    run_batch,
    run_trial,
    setup_of,
)
from picasso_gui.files.reading import one_blas_thread, yield_gil

_ALONE_SECONDS = 0.3
"""Of work before workers are started, so that they take no core from the first picture."""
_WORTH_WORKERS_SECONDS = 1.5
_BATCH_SECONDS = 0.2
_SNAPSHOT_SECONDS = 0.1
_HOPELESS = 20
"""Trials, with not one success."""


class Sweep:
    def __init__(self, parameters: SweepParameters) -> None:
        for path in parameters.inputs():
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")
        self.parameters = parameters.changed(data=parameters.data and parameters.data.absolute())
        self._tally, self._journal = Tally(self.parameters), TrialJournal(self.parameters)
        self._waiting = (trial for trial in coarse_to_fine(parameters) if not self._tally.finished[trial])
        self._seconds: deque[float] = deque(maxlen=200)
        self._offered: set[str] = set()
        self._input_notes: tuple[str, ...] = ()

    @property
    def done(self) -> int:
        return self._tally.done

    def snapshot(self) -> Snapshot:
        return self._tally.snapshot(*self._journal.notes, *self._input_notes)

    def run(self, pool: Pool) -> Generator[Snapshot, None, None]:
        with closing(self._journal), closing(self._work(pool)) as work:
            for outcome in self._journal.open():
                if self.done % 500 == 0:
                    yield_gil("Reading finished trials")
                self._count(outcome)
            self._input_notes = input_notes(self.parameters)
            due = 0.0
            if 0 < self.done < self.parameters.total:
                yield self.snapshot()
            for _ in work:
                progress.report(pool.activity, self.done / self.parameters.total)
                self._journal.save_if_due()
                if (start := time.monotonic()) >= due:
                    snapshot = self._checked(self.snapshot())
                    due = start + max(_SNAPSHOT_SECONDS, min(50 * (time.monotonic() - start), 2))
                    yield snapshot
        yield self._checked(self.snapshot())

    def _work(self, pool: Pool) -> Generator[None, None, None]:
        """Yields whenever trials may have finished."""
        with one_blas_thread():
            yield from self._work_alone(pool)
        if not self._left:
            return
        setup = setup_of(self.parameters, with_data=pool.is_remote)
        running: set[Future[list[Outcome]]] = set()
        try:
            while self._left:
                while len(running) < 2 * pool.size and (
                    batch := list(islice(self._waiting, self._size(pool)))
                ):
                    running.add(pool.submit(run_batch, self.parameters, batch, setup))
                finished, running = wait(running, 0.05, FIRST_COMPLETED)
                for future in finished:
                    for outcome in pool.result(future):
                        self._accept(outcome)
                if finished:
                    yield
                progress.report(pool.activity, self.done / self.parameters.total)
                self._journal.save_if_due()
        finally:
            pool.abandon(running)

    def _work_alone(self, pool: Pool) -> Iterator[None]:
        """The first trial is always run here. Pictures are then embedded once, not by every worker."""
        start = time.monotonic()
        for trial in self._waiting:
            self._accept(run_trial(self.parameters, trial))
            yield
            is_worth_it = self._left * self._pace > _WORTH_WORKERS_SECONDS
            if is_worth_it and time.monotonic() - start > _ALONE_SECONDS:
                pool.start(self.parameters.panel)
            if pool.is_ready:
                return

    @property
    def _left(self) -> int:
        return self.parameters.total - self.done

    @property
    def _pace(self) -> float:
        """Seconds a trial, lately."""
        return sum(self._seconds) / len(self._seconds)

    def _size(self, pool: Pool) -> int:
        """Enough trials to hide the cost of sending them; fewer at the end, so that all end together."""
        return max(1, int(min(_BATCH_SECONDS / self._pace, self._left / (4 * pool.size), len(self._seconds))))

    def _accept(self, outcome: Outcome) -> None:
        self._journal.add(outcome)
        self._seconds.append(outcome.seconds)
        self._count(outcome)

    def _count(self, outcome: Outcome) -> None:
        self._offered.update(outcome.values)
        self._tally.add(outcome)

    def _checked(self, snapshot: Snapshot) -> Snapshot:
        """An empty picture needs a reason. A wrong measure is known once every point has had a trial."""
        is_empty = not any(estimate.counts.any() for estimate in snapshot.estimates.values())
        if not (is_empty and self._tally.finished[..., 0].all()):
            return snapshot
        name = self.parameters.measures[0]
        if self._offered and not (self.parameters.x and name in self._offered):
            kind = "number" if self.parameters.x else "curve"
            raise InputError(
                f"No trial gave a {kind} named “{name}”. A curve is swept with no x axis, and these "
                f"numbers with one: {', '.join(sorted(self._offered))}."
            )
        if snapshot.failures and self.done >= min(snapshot.total, _HOPELESS):
            raise InputError(f"No trial could be run. {next(iter(snapshot.failures.values()))}")
        return snapshot
