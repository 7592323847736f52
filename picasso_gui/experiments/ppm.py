"""PPM on simulated differences under random corruption, half a step a frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import require_memory
from picasso_gui.experiments.base import Experiment, Frame
from picasso_gui.experiments.parameters import Parameters, setting
from picasso_gui.files.writing import csv_bytes
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Step, Stop, Weights, iterate
from picasso_gui.ppm.theory import Threshold, best_offset, corruption_threshold, misclassified

MOST_DOTS = 5000
MOST_IN_HEAT_MAP = 400
MOST_IN_TABLE = 90
_START_SPREAD = 0.45
"""The root mean square distance of the start from the centre of the simplex."""
_HUGE_MU = 1e4
"""Stands in for any larger μ in the picture of μLz."""


class PpmParameters(Parameters):
    n: int = setting(
        400, "Variables", "How many unknown states there are. Every pair is measured once.",
        symbol="n", group="Problem", bounds=(3, 10**6), slider=(10, 5000), log=True,
    )  # fmt: skip
    m: int = setting(
        3, "States", "Each variable takes one of the states 0 … m−1.",
        symbol="m", group="Problem", bounds=(2, 512), slider=(2, 32),
    )  # fmt: skip
    pi0: float = setting(
        0.18, "Clean share", "The chance that a measurement is the true difference. The rest are random.",
        symbol="π₀", group="Problem", bounds=(0, 1), slider=(0.01, 1), log=True,
    )  # fmt: skip
    mu: float = setting(
        2.5, "Step size", "In units of 1/σ₂(L). The paper uses 10; at ∞ every step ends in a corner.",
        symbol="μ", group="Method", bounds=(0.01, math.inf), slider=(0.5, 100), log=True,
    )  # fmt: skip
    start_steps: int = setting(
        3, "Steps for the start",
        "Products with L spent on the spectral start. A few leave PPM work to show; 20 match the paper.",
        group="Method", bounds=(1, 100), slider=(1, 30),
    )  # fmt: skip
    max_steps: int = setting(
        50, "Step limit", "The run ends here if the weights are still changing.",
        bounds=(1, 1000), slider=(1, 200), advanced=True,
    )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Problem:
    parameters: PpmParameters
    threshold: Threshold
    truth: Ints
    dotted: Ints
    """The variables drawn as dots."""
    mapped: Ints
    """The variables in the heat map, sorted by true state."""
    tabled: Ints
    """The variables in the table of measurements, sorted by true state."""
    table: Floats
    """y[i, j], with NaN on the diagonal."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PpmFrame(Frame):
    """States and weights have the global offset taken out, so that they compare with the truth."""

    problem: Problem
    stage: Literal["start", "multiply", "project"]
    points: Floats
    """The mean of `corners(m)` under each row of z, or of μLz moved into the plane of the simplex."""
    weights: Weights
    states: Ints
    wrong: Ints
    """The number misclassified at the start and after each finished iteration."""
    stop: Stop | None = None


def corners(m: int) -> Floats:
    """A regular polygon, clockwise from the top, or a level line for m = 2."""
    angles = np.pi * (2 * np.arange(m) / m - (0.5 if m == 2 else 0))
    return np.column_stack([np.sin(angles), np.cos(angles)]).astype(np.float32)


def frames(parameters: PpmParameters) -> Iterator[PpmFrame]:
    # These load scipy.sparse, which the form has no need to wait for.
    from picasso_gui.ppm.noise import random_corruption
    from picasso_gui.ppm.operators import memory_needed
    from picasso_gui.ppm.spectral import low_rank

    n, m = parameters.n, parameters.m
    job = f"Measuring every pair of {n:,} variables"
    require_memory(memory_needed(n, m, n * (n - 1) // 2), job, "Use fewer variables.")
    rng = np.random.default_rng(parameters.seed)
    truth = rng.integers(m, size=n, dtype=np.int32)
    measured = random_corruption(truth, m, parameters.pi0, rng)
    problem = _problem(parameters, truth, measured.y)
    column, _ = low_rank(measured, rng, parameters.start_steps)
    # At the paper's scale the start is a speck at the centre, so it is magnified to where it can be seen.
    start = onto_simplex(column, _START_SPREAD * math.sqrt(n) / max(float(np.linalg.norm(column)), 1e-12))
    offset = best_offset(start.argmax(axis=1), truth, m)
    frame = _projected(problem, start, offset, np.empty(0, int), None)
    yield frame
    unit = 1 / low_rank(measured, rng).sigma2
    mu, limit = parameters.mu * unit, parameters.max_steps
    for step in iterate(measured.times, onto_simplex, start, mu, max_steps=limit, tolerance=0.01):
        offset = _kept_offset(offset, step.weights.argmax(axis=1), truth, m)
        yield _multiplied(frame, step, offset, min(mu, _HUGE_MU * unit))
        frame = _projected(problem, step.weights, offset, frame.wrong, step.stop)
        yield frame


def _problem(parameters: PpmParameters, truth: Ints, y: Ints) -> Problem:
    def sample(most: int) -> Ints:
        # The states are drawn independently, so the first variables are a random sample.
        return np.argsort(truth[:most], kind="stable")

    tabled = sample(MOST_IN_TABLE)
    table = np.full((len(tabled), len(tabled)), np.nan, np.float32)
    i, j = np.tril_indices(len(tabled), -1)
    table[i, j], table[j, i] = y[: len(i)], -y[: len(i)] % parameters.m
    threshold = corruption_threshold(parameters.n, parameters.m)
    dotted = np.arange(min(parameters.n, MOST_DOTS))
    mapped = sample(MOST_IN_HEAT_MAP)
    return Problem(parameters, threshold, truth, dotted, mapped, tabled, table[np.ix_(tabled, tabled)])


def _kept_offset(offset: int, states: Ints, truth: Ints, m: int) -> int:
    """A new offset turns the whole picture, so the old one stays until it is clearly worse."""
    counts = np.bincount((states - truth) % m, minlength=m)
    return int(counts.argmax()) if counts.max() > 1.5 * counts[offset] else offset


def _points(problem: Problem, rows: Weights, offset: int) -> Floats:
    return rows[problem.dotted] @ np.roll(corners(problem.parameters.m), offset, axis=0)


def _multiplied(before: PpmFrame, step: Step, offset: int, mu: float) -> PpmFrame:
    return replace(
        before,
        caption=f"Iteration {step.number}, multiply: μLz pushes each variable the way its partners vote",
        stage="multiply",
        points=mu * _points(before.problem, step.product, offset),
    )


def _projected(problem: Problem, weights: Weights, offset: int, earlier: Ints, stop: Stop | None) -> PpmFrame:
    n, m, number = problem.parameters.n, problem.parameters.m, len(earlier)
    states = weights.argmax(axis=1)
    wrong = misclassified(states, problem.truth, m)
    what = {
        None: f"Iteration {number}, project: back onto the simplex" if number else "Spectral start",
        Stop.CONVERGED: f"Converged at iteration {number}",
        Stop.OSCILLATING: f"Stopped at iteration {number}, swinging between two answers",
        Stop.STEP_LIMIT: f"Stopped by the step limit at iteration {number}",
    }[stop]
    return PpmFrame(
        caption=f"{what}. "
        + (f"{wrong:,} of {n:,} states are wrong" if wrong else f"All {n:,} states are right"),
        problem=problem,
        stage="project" if number else "start",
        points=_points(problem, weights, offset),
        weights=np.roll(weights[problem.mapped], -offset, axis=1),
        states=(states - (best_offset(states, problem.truth, m) if stop else offset)) % m,
        wrong=np.append(earlier, wrong),
        stop=stop,
    )


def summary(frame: PpmFrame) -> dict[str, object]:
    wrong, problem = int(frame.wrong[-1]), frame.problem
    return {
        "exact": wrong == 0,
        "misclassified": wrong,
        "misclassification_rate": wrong / problem.parameters.n,
        "steps": len(frame.wrong) - 1,
        "stop": frame.stop and frame.stop.value,
        "threshold": problem.threshold.value,
        "pi0_over_threshold": problem.parameters.pi0 / problem.threshold.value,
    }


def outputs(frame: PpmFrame) -> Iterator[tuple[str, bytes]]:
    truth = frame.problem.truth.tolist()
    states = zip(range(len(truth)), frame.states.tolist(), truth, strict=True)
    yield "states.csv", csv_bytes(["variable", "state", "true_state"], states)
    errors = [(step, wrong, wrong / len(truth)) for step, wrong in enumerate(frame.wrong.tolist())]
    yield "errors.csv", csv_bytes(["iteration", "misclassified", "misclassification_rate"], errors)


EXPERIMENT = Experiment(PpmParameters, frames, summary, outputs, pace=1.2)
