"""What the PPM panel shows of a simulation, and how weights become a picture.

The numbers that a frame keeps so that its step can be worked out for any variable on screen.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.ppm.parameters import Method, PpmParameters
from picasso_gui.ppm import theory
from picasso_gui.ppm.solver import Step, Stop, Weights

MOST_COLUMNS = 8
FrameKind = Literal[
    "eigenvector", "phases", "column", "random", "perturbed", "even",
    "published", "soft", "power", "jump", "joined", "move", "corrupt", "repair",
]  # fmt: skip


class VoteCounter(NamedTuple):
    """Measurements y = xᵢ − xⱼ, each of which lets one end vote for a state of the other."""

    i: Ints
    j: Ints
    y: Ints
    m: int
    states: Ints
    reach: int = 0
    """A vote counts for the states this near to it."""
    weights: Floats | None = None

    def cast(self, variable: int) -> tuple[Ints, Ints, Floats]:
        """For each of a variable's measurements: the partner, own state less the partner's, the weight."""
        first, second = np.flatnonzero(self.i == variable), np.flatnonzero(self.j == variable)
        both = np.append(first, second)
        weights = np.ones(len(both)) if self.weights is None else self.weights[both]
        gaps = np.append(self.y[first], (self.m - self.y[second]) % self.m)
        return np.append(self.j[first], self.i[second]), gaps, weights

    def tally(self, variable: int) -> Floats:
        partners, gaps, weights = self.cast(variable)
        exact = np.bincount((self.states[partners] + gaps) % self.m, weights, self.m)
        reach = min(self.reach, (self.m - 1) // 2)
        sums = np.append(0, np.cumsum(np.pad(exact, reach, "wrap")))
        near: Floats = sums[2 * reach + 1 :] - sums[: self.m]
        return near


@dataclass(frozen=True, eq=False)
class StepDetails:
    """A row for each dot, and a column for each of its best states. The offset is taken out of all states."""

    kind: FrameKind
    states: Ints
    before: Floats
    evidence: Floats
    scores: Floats
    after: Floats
    states_before: Ints
    kept: Ints
    """How many weights in each whole row are above 0."""
    degrees: Floats
    factor: float
    """μ, or the plain power method's scale."""
    default_variable: int
    """The variable to explain if none is picked."""
    ballots: tuple[VoteCounter, ...]
    """For a step that counts votes; for an edit, before and after it."""

    @property
    def nbytes(self) -> int:
        return 6 * self.after.nbytes


MOST_DOTS = 5000
MOST_CORNERS = 32
"""With more states, a wheel takes the place of the simplex."""
MOST_IN_HEAT_MAP = 400
MOST_HEAT_ROWS = 64
MOST_IN_TABLE = 90


@dataclass(frozen=True)
class ErrorHistory:
    """How a method has fared: a value for the start and each finished iteration."""

    wrong: tuple[int, ...] = ()
    distances: tuple[float, ...] = ()
    """‖z − x‖ / ‖x‖."""
    miss: float = math.nan
    """The root mean square error of the latest states, in states."""
    stop: Stop | None = None

    def after(self, step: Step, truth: Ints) -> Self:
        """An edit replaces the value of its iteration, and a run that waited for one stays level."""
        states, m = step.weights.argmax(axis=1), step.weights.shape[1]
        offset = theory.best_offset(states, truth, m)
        errors = (states - truth - offset + m // 2) % m - m // 2
        wait = step.number - len(self.wrong)
        return type(self)(
            (*self.wrong[: step.number], *self.wrong[-1:] * wait, int(np.count_nonzero(errors))),
            (
                *self.distances[: step.number],
                *self.distances[-1:] * wait,
                theory.distance_to_truth(step.weights, truth, offset),
            ),
            math.sqrt(np.square(errors, dtype=float).mean()),
            step.stop,
        )

    def until(self, number: int) -> Self:
        return type(self)(self.wrong[: number + 1], self.distances[: number + 1])


class TheoryPrediction(NamedTuple):
    """Where a problem stands in theory: `value` is π₀ under random corruption, and otherwise KL_min."""

    symbol: str
    value: float
    threshold: theory.Threshold
    limit: float
    """The value under which no method is exact."""
    kl_min: float


def prediction(parameters: PpmParameters, p0: Floats) -> TheoryPrediction:
    size, kl_min = (parameters.n, len(p0), parameters.observed), theory.nearest_shift(p0).kl_min
    if parameters.noise == "corruption":
        return TheoryPrediction(
            "π₀", parameters.pi0, theory.corruption_threshold(*size), theory.corruption_limit(*size), kl_min
        )
    threshold = theory.kl_threshold(parameters.n, parameters.observed)
    return TheoryPrediction("KL min", kl_min, threshold, threshold.value, kl_min)


@dataclass(frozen=True, eq=False)
class PpmProblem:
    parameters: PpmParameters
    p0: Floats
    prediction: TheoryPrediction
    pieces: int
    truth: Ints
    heat_map_variables: Ints
    """The variables in the heat map, sorted by true state."""
    table_variables: Ints
    """The variables in the table of measurements, sorted by true state."""
    table: Floats
    """y[i, j], with NaN where there is no measurement."""
    spectrum: Floats | None
    """The largest eigenvalues of L, if methods are compared."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PpmFrame(Frame):
    """States and weights have the global offset taken out, so that they compare with the truth."""

    problem: PpmProblem
    stage: Literal["start", "multiply", "project", "edit"]
    iteration: int
    """The last one finished, after which an edit made on this frame comes."""
    edit_frame: int
    """The number of the frame that would show that edit."""
    details: StepDetails
    points: Floats
    weights: Weights
    states: Ints
    records: Mapping[Method, ErrorHistory]
    """The chosen method's so far, and those of the others up to the same iteration, or to their end."""

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.details.nbytes

    @property
    def record(self) -> ErrorHistory:
        return self.records[self.problem.parameters.method]


def corners(m: int) -> Floats:
    """A regular polygon, clockwise from the top, or a level line for m = 2."""
    angles = np.pi * (2 * np.arange(m) / m - (0.5 if m == 2 else 0))
    return np.column_stack([np.sin(angles), np.cos(angles)]).astype(np.float32)


def points_of(rows: Weights, offset: int) -> Floats:
    """The mean of the corners under each row. On a wheel it is turned to the row's likeliest state."""
    rows, m = rows[:MOST_DOTS], rows.shape[1]
    places = np.roll(corners(m), offset, axis=0)
    means: Floats = rows @ places
    if m > MOST_CORNERS:
        means = places[rows.argmax(axis=1)] * np.minimum(np.linalg.norm(means, axis=1, keepdims=True), 1)
    return means


def row_at(place: tuple[float, float], m: int) -> Weights:
    """Weights drawn at `place`: a mix of the centre and the two nearest corners. Outside, it is the edge."""
    if m == 2:
        return np.clip([(1 - place[0]) / 2, (1 + place[0]) / 2], 0, 1).astype(np.float32)
    side = math.tau / m
    first, past = divmod(math.atan2(*place), side)
    shares = math.hypot(*place) * np.sin([side - past, past]) / math.sin(side)
    shares /= max(shares.sum(), 1)
    row = np.full(m, max(1 - shares.sum(), 0) / m, np.float32)
    row[[int(first) % m, (int(first) + 1) % m]] += shares
    return row


def heat_states(m: int) -> Ints:
    """The first state in each row of the heat map. Where states are many, a row sums several."""
    return np.unique(np.arange(MOST_HEAT_ROWS) * m // MOST_HEAT_ROWS)


def heat_of(rows: Weights, offset: int) -> Weights:
    return np.add.reduceat(np.roll(rows, -offset, axis=1), heat_states(rows.shape[1]), axis=1)
