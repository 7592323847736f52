"""A run that a person interrupts, to spoil or mend measurements or to move variables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.ppm_parameters import Edit
from picasso_gui.experiments.ppm_views import row_at
from picasso_gui.ppm.differences.operators import Differences
from picasso_gui.ppm.solver import Step, Weights

Resume = Callable[[Differences, Weights], Iterator[Step]]
"""A method's iterates from some weights, counted from 1."""


@dataclass(frozen=True, eq=False)
class Change:
    edit: Edit
    touched: Ints
    """The variables that it moved, or the positions of the measurements that it altered."""
    measured_before: Differences


@dataclass(frozen=True, eq=False)
class Moment:
    """The start, an iterate, or an edit. An edit shares its number with the iterate that it follows."""

    step: Step
    before: Weights
    measured: Differences
    offset: int
    """What the picture takes off each state, so that it compares with the truth."""
    edits_done: int = 0
    change: Change | None = None


def course(
    start: Step, resume: Resume, measured: Differences, truth: Ints, edits: Sequence[Edit], seed: int
) -> Iterator[Moment]:
    """A run that has stopped waits for its next edit, and then goes on."""
    for place, edit in enumerate(edits, 1):
        if (highest := max(map(max, edit.pairs), default=edit.variable or 0)) >= measured.n:
            raise ParameterError(f"Edit {place} names variable {highest:,}; the last is {measured.n - 1:,}.")
    yield (now := Moment(start, start.weights, measured, _kept_offset(0, start, truth)))
    for done, due in enumerate([*sorted(edits, key=lambda edit: edit.step), None]):
        first = now.step.number
        for step in resume(now.measured, now.step.weights) if not due or first < due.step else ():
            offset, numbered = (
                _kept_offset(now.offset, step, truth),
                replace(step, number=first + step.number),
            )
            yield (now := Moment(numbered, now.step.weights, now.measured, offset, done))
            if due and numbered.number == due.step:
                break
        if due:
            yield (now := _edited(now, due, truth, np.random.default_rng([seed, 2, done])))


def _kept_offset(offset: int, step: Step, truth: Ints) -> int:
    """A new offset turns the whole picture, so the old one stays until it is clearly worse."""
    m = step.weights.shape[1]
    counts = np.bincount((step.weights.argmax(axis=1) - truth) % m, minlength=m)
    afresh = step.stop or not step.number or counts.max() > 1.5 * counts[offset]
    return int(counts.argmax()) if afresh else offset


def _edited(now: Moment, edit: Edit, truth: Ints, rng: np.random.Generator) -> Moment:
    weights, measured, m = now.step.weights, now.measured, now.measured.m
    if edit.action in ("move", "move corner"):
        states, weights = weights.argmax(axis=1), weights.copy()
        whole = edit.action == "move corner"
        touched = np.flatnonzero(states == states[edit.variable]) if whole else np.array([edit.variable])
        weights[touched] = np.roll(row_at(edit.to, m), now.offset)
    else:
        named, y = _positions(measured, edit), measured.y.copy()
        true = (truth[measured.i[named]] - truth[measured.j[named]]) % m
        # Under random corruption a wrong value is spoiled already. Under other noise it is a hint.
        telling = (y[named] == true) | (measured.noise is not None)
        spoiled = np.where(telling, (true + rng.integers(1, m, len(named))) % m, y[named])
        y[named] = spoiled if edit.action == "corrupt" else true
        touched, measured = named[y[named] != measured.y[named]], replace(measured, y=y)
    step, change = Step(edit.step, weights, 1.0, weights, None), Change(edit, touched, now.measured)
    return Moment(step, now.step.weights, measured, now.offset, now.edits_done + 1, change)


def _positions(measured: Differences, edit: Edit) -> Ints:
    """Where the edit's pairs stand among simulated measurements, which have i > j and are sorted by i."""
    if edit.variable is not None:
        return np.flatnonzero((measured.i == edit.variable) | (measured.j == edit.variable))
    j, i = np.sort(edit.pairs).T
    early = slice(np.searchsorted(measured.i, np.int32(i.max()), "right"))
    keys = measured.i[early].astype(np.int64) * measured.n + measured.j[early]
    return np.flatnonzero(np.isin(keys, i * measured.n + j))
