"""A simulated problem and each method's run on it, with nothing drawn.

A run that a person interrupts, to spoil or mend measurements or to move variables.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import require_memory
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.ppm.parameters import Edit, Method, PpmParameters
from picasso_gui.experiments.ppm.views import ErrorHistory, row_at
from picasso_gui.ppm.differences import MOST_STEPS, aligned, default_steps, noise, steps_suffice
from picasso_gui.ppm.differences.graphs import Graph, mixes_fast
from picasso_gui.ppm.differences.operators import Differences, low_rank, memory_needed, phases
from picasso_gui.ppm.differences.steps import PAPER_MU, published_run
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.solver import Step, Weights, iterate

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
        default_variable = (y[named] == true) | (measured.noise is not None)
        spoiled = np.where(default_variable, (true + rng.integers(1, m, len(named))) % m, y[named])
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


_START_STEPS = 40


@dataclass(frozen=True, eq=False)
class Instance:
    parameters: PpmParameters
    truth: Ints
    p0: Floats
    measured: Differences
    """With P₀ in it, except under random corruption, whose L needs none."""
    well_connected: bool
    piece_of: Ints

    @property
    def pieces(self) -> int:
        return int(self.piece_of.max()) + 1

    def rng(self) -> np.random.Generator:
        """The same draws for every method, whatever ran before."""
        return np.random.default_rng([self.parameters.seed, 1])

    def default_method_rng(self) -> np.random.Generator:
        """The draws of `align_differences` with this seed."""
        return np.random.default_rng(self.parameters.seed)


def make_instance(parameters: PpmParameters) -> Instance:
    n, m, observed = parameters.n, parameters.states, parameters.observed
    pairs = round(observed * n * (n - 1) / 2)
    job = f"Measuring {pairs:,} pairs of {n:,} variables"
    require_memory(memory_needed(n, m, pairs) + 48.0 * n * m, job, "Use fewer variables, pairs or states.")
    rng = np.random.default_rng(parameters.seed)
    truth = rng.integers(m, size=n, dtype=np.int32)
    p0 = noise_of(parameters)
    if parameters.noise == "corruption":
        measured = noise.random_corruption(truth, m, parameters.pi0, rng, observed)
    else:
        measured = replace(noise.with_noise(truth, p0, rng, observed), noise=p0)
    if not len(measured.y):
        raise ParameterError("No pair happened to be measured. Measure a larger share.", "observed")
    if observed == 1 or mixes_fast(measured, np.random.default_rng(parameters.seed)):
        return Instance(parameters, truth, p0, measured, True, np.zeros(n, np.int32))
    return Instance(parameters, truth, p0, measured, False, Graph(measured.i, measured.j, n).piece_of)


def noise_of(parameters: PpmParameters) -> Floats:
    m = parameters.states
    if parameters.noise == "corruption":
        return noise.corruption(m, parameters.pi0)
    if parameters.noise == "gaussian":
        return noise.modified_gaussian(m, parameters.sigma)
    return noise.stretched(np.array(parameters.heights), m)


def moments(instance: Instance, method: Method) -> Iterator[Moment]:
    """The start as step 0, then every iterate and edit."""
    start, resume = {"best": _default, "paper": _published, "power": _plain_power}[method](instance)
    parameters = instance.parameters
    return course(start, resume, instance.measured, instance.truth, parameters.edits, parameters.seed)


def records_by_edit(instance: Instance, method: Method) -> list[ErrorHistory]:
    """The record as it stands before each edit, and at the end."""
    record, records = ErrorHistory(), {}
    for moment in moments(instance, method):
        record = records[moment.edits_done] = record.after(moment.step, instance.truth)
    return list(records.values())


def solve(instance: Instance, method: Method) -> ErrorHistory:
    return records_by_edit(instance, method)[-1]


def projected_start(scores: Weights, mu: float) -> Step:
    return Step(0, scores, mu, onto_simplex(scores, mu), None)


def _published(instance: Instance) -> tuple[Step, Resume]:
    parameters, measured = instance.parameters, instance.measured
    gaussian = parameters.noise == "gaussian"
    run = published_run(measured, instance.piece_of, parameters.seed, gaussian=gaussian, factor=parameters.mu)
    if parameters.start_steps:
        run = run._replace(column=low_rank(measured, instance.rng(), parameters.start_steps).column)
    chosen = parameters.start in ("random", "perturbed")
    start = _chosen_start(instance) if chosen else projected_start(run.column, run.mu)
    return start, lambda measured, weights: run.steps(measured, weights, parameters.max_steps)


def _default(instance: Instance) -> tuple[Step, Resume]:
    """It estimates the noise, as it must on real data, unless that is drawn and so of no known family."""
    parameters, (n, m) = instance.parameters, (len(instance.truth), len(instance.p0))

    def as_told(measured: Differences) -> Differences:
        return measured if parameters.noise == "drawn" else replace(measured, noise=None)

    def resume(measured: Differences, weights: Weights) -> Iterator[Step]:
        return default_steps(as_told(measured), instance.default_method_rng(), weights, parameters.max_steps)

    if not instance.well_connected:
        even = _given_start(np.full((n, m), 1 / m, np.float32))
        return even, lambda measured, _: _piece_by_piece(measured, parameters.seed)
    if parameters.start:
        return _chosen_start(instance), resume
    found = phases(as_told(instance.measured), instance.default_method_rng())
    scores = np.cos(found.angles[:, None] - np.linspace(0, 2 * np.pi, m, endpoint=False, dtype=np.float32))
    start = projected_start(scores, found.strength**2 / 2)
    if parameters.noise == "drawn" or steps_suffice(instance.measured, instance.default_method_rng()):
        return start, resume

    def with_repair(measured: Differences, weights: Weights) -> Iterator[Step]:
        """Few measurements are also repaired by vote, unless an edit or a low step limit came between."""
        *earlier, last = resume(measured, weights)
        yield from earlier
        is_cut = last.number == parameters.max_steps < MOST_STEPS
        if not is_cut and weights is start.weights and measured is instance.measured:
            (repaired,) = _piece_by_piece(measured, parameters.seed)
            if np.ptp((repaired.weights.argmax(axis=1) - last.weights.argmax(axis=1)) % m):
                yield replace(last, stop=None)
                last = replace(repaired, number=last.number + 1)
        yield last

    return start, with_repair


def _piece_by_piece(measured: Differences, seed: int) -> Iterator[Step]:
    """On a thin graph the default method also joins groups by vote, which has no iterates to show."""
    result = aligned(replace(measured, noise=None), "best", seed, is_well_connected=False)
    corners = one_hot(result.states, measured.m)
    yield Step(1, corners, 1.0, corners, result.stop)


def power_scale(product: Weights) -> float:
    """The factor that gives Lz the length of the truth, measured from the centre."""
    n, m = product.shape
    return math.sqrt(n * (1 - 1 / m)) / max(float(np.linalg.norm(product)), 1e-30)


def _plain_power(instance: Instance) -> tuple[Step, Resume]:
    """z ← Lz/‖Lz‖, scaled and moved to the length and the plane of the truth. L ignores the move."""
    limit = instance.parameters.max_steps

    def normalised(product: Weights, _: float) -> Weights:
        return 1 / len(instance.p0) + product * power_scale(product)

    def resume(measured: Differences, weights: Weights) -> Iterator[Step]:
        return iterate(measured.times, normalised, weights, 1, max_steps=limit, tolerance=0.01)

    return _chosen_start(instance), resume


def _chosen_start(instance: Instance) -> Step:
    parameters, rng, (n, m) = instance.parameters, instance.rng(), (len(instance.truth), len(instance.p0))
    if parameters.start == "spectral":
        column, sigma2, _ = low_rank(instance.measured, rng, parameters.start_steps or _START_STEPS)
        return projected_start(column, PAPER_MU / sigma2)
    if parameters.start == "perturbed":
        # A wrong state adds 2 to ‖z − x‖², and ‖x‖² is n.
        states, moved = instance.truth.copy(), rng.permutation(n)[: int(n * parameters.distance**2 / 2)]
        states[moved] += rng.integers(1, m, len(moved))
        return _given_start(one_hot(states % m, m))
    heights = rng.standard_exponential((n, m), np.float32)
    return _given_start(heights / heights.sum(axis=1, keepdims=True))


def _given_start(start: Weights) -> Step:
    return Step(0, start, 1.0, start, None)
