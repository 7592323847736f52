"""A simulated run as frames, half a step each."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.experiments import ppm_views as views
from picasso_gui.experiments.ppm_parameters import METHODS, Method, PpmParameters
from picasso_gui.experiments.ppm_runs import Instance, make_instance, solve, steps
from picasso_gui.experiments.ppm_views import PpmFrame, Problem, Record
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Step, Stop
from picasso_gui.ppm.spectral import lanczos, top_of_spectrum

_QUICK_WORK, _QUICK_STATES = 6e6, 64
"""Up to this many measurements × states, and this many states, comparing takes about a second."""
_START_SPREAD = 0.45
"""The published start is a speck at the centre. It is drawn magnified to this root mean square radius."""
_LEAD_IN = (1, 3, 4, 5)
_FARTHEST = 1e6
"""Stands in for any larger μ in the picture of μLz."""
_HALF_STEPS: dict[Method, tuple[str, str]] = {
    "best": ("multiply: each variable sums its partners' evidence", "soften: evidence becomes chances"),
    "paper": (
        "multiply: μLz pushes each variable the way its partners vote",
        "project: back onto the simplex",
    ),
    "power": ("", "multiply and rescale, with no projection"),
}


def simulate(parameters: PpmParameters) -> Iterator[PpmFrame]:
    instance, method = make_instance(parameters), parameters.method
    truth, m = instance.truth, parameters.states
    quick = len(instance.measured.y) * m <= _QUICK_WORK and m <= _QUICK_STATES
    compare = quick if parameters.compare is None else parameters.compare
    problem = _problem(instance, compare)
    others: dict[Method, Record] = {
        each: solve(instance, each) for each in METHODS if compare and each != method
    }
    on_simplex = m <= views.MOST_CORNERS and method != "power"
    if (
        compare
        and on_simplex
        and instance.well_connected
        and not (parameters.start or parameters.start_steps)
    ):
        yield from _lead_in(instance, problem, others)
    record, offset, frame = Record(), 0, None
    for step in steps(instance, method):
        record = record.after(step, truth)
        offset = _kept_offset(offset, step, truth)
        if frame and on_simplex and step.product is not step.weights:
            yield replace(
                frame,
                caption=f"Iteration {step.number}, {_HALF_STEPS[method][0]}",
                stage="multiply",
                points=min(step.mu, _FARTHEST) * views.points_of(step.product, offset),
            )
        frame = _frame(problem, step, offset, _happening(instance, step), record, others)
        yield frame


def _lead_in(instance: Instance, problem: Problem, others: dict[Method, Record]) -> Iterator[PpmFrame]:
    """With few states the spectral start does much of the work, so it is shown taking shape."""
    measured, truth = instance.measured, instance.truth
    times, phasors = measured.at_frequency(1), np.exp(2j * np.pi * np.arange(measured.m) / measured.m)
    for products in _LEAD_IN:
        vector = lanczos(times, measured.n, instance.rng(), products, tolerance=0)[1][-1]
        # Its phase is arbitrary, and would spin the picture.
        vector = vector * np.exp(-1j * np.angle(vector @ phasors[truth]))
        weights = onto_simplex((vector[:, None] * phasors).real, math.sqrt(measured.n) / measured.m)
        step = Step(0, weights, 1, weights, None)
        what = f"Seeking the top eigenvector for a start: product {products}"
        yield _frame(problem, step, 0, what, Record().after(step, truth), others)


def _problem(instance: Instance, compare: bool) -> Problem:
    parameters, truth, measured = instance.parameters, instance.truth, instance.measured
    # The states are drawn independently, so the first variables are a random sample.
    mapped, tabled = (
        np.argsort(truth[:most], kind="stable") for most in (views.MOST_IN_HEAT_MAP, views.MOST_IN_TABLE)
    )
    table = np.full((len(tabled), len(tabled)), np.nan, np.float32)
    count = np.count_nonzero(measured.i[: table.size] < len(tabled))
    i, j, y = measured.i[:count], measured.j[:count], measured.y[:count]
    table[i, j], table[j, i] = y, -y % measured.m
    spectrum = top_of_spectrum(measured, instance.rng(), 2 * measured.m + 10) if compare else None
    outlook = views.outlook(parameters, instance.p0)
    table = table[np.ix_(tabled, tabled)]
    return Problem(parameters, instance.p0, outlook, instance.pieces, truth, mapped, tabled, table, spectrum)


def _kept_offset(offset: int, step: Step, truth: Ints) -> int:
    """A new offset turns the whole picture, so the old one stays until it is clearly worse."""
    m = step.weights.shape[1]
    counts = np.bincount((step.weights.argmax(axis=1) - truth) % m, minlength=m)
    return (
        int(counts.argmax())
        if step.stop or not step.number or counts.max() > 1.5 * counts[offset]
        else offset
    )


def _happening(instance: Instance, step: Step) -> str:
    method, number = instance.parameters.method, step.number
    if method == "best" and not instance.well_connected:
        return "Too thin a graph for power steps: groups were joined by vote" if number else "No start yet"
    if not number:
        kind = instance.parameters.start or ("random" if method == "power" else "spectral")
        return f"{kind.capitalize()} start"
    jumped = step.product is step.weights
    return {
        None: f"Iteration {number}, " + ("jump to likelier states" if jumped else _HALF_STEPS[method][1]),
        Stop.CONVERGED: f"Converged at iteration {number}",
        Stop.OSCILLATING: f"Stopped at iteration {number}, swinging between two answers",
        Stop.STEP_LIMIT: f"Stopped by the step limit at iteration {number}",
    }[step.stop]


def _frame(
    problem: Problem, step: Step, offset: int, what: str, record: Record, others: dict[Method, Record]
) -> PpmFrame:
    (n, m), wrong = step.weights.shape, record.wrong[-1]
    points = views.points_of(step.weights, offset)
    radius = math.sqrt(np.square(points).sum(axis=1).mean())
    if not step.number and 1e-9 < radius < _START_SPREAD / 2:
        points = views.points_of(onto_simplex(step.weights, _START_SPREAD / radius), offset)
        what += ", magnified"
    verdict = (
        f"{wrong:,} of {n:,} states {'are' if wrong > 1 else 'is'} wrong"
        if wrong
        else f"All {n:,} states are right"
    )
    if wrong and m > views.MOST_CORNERS:
        verdict += f"; the root mean square error is {record.miss:,.1f} states"
    records = {each: other if step.stop else other.until(step.number) for each, other in others.items()}
    return PpmFrame(
        caption=f"{what}. {verdict}",
        notes=_notes(problem),
        problem=problem,
        stage="project" if step.number else "start",
        points=points,
        weights=views.heat_of(step.weights[problem.mapped], offset),
        states=(step.weights.argmax(axis=1) - offset) % m,
        records=records | {problem.parameters.method: record},
    )


def _notes(problem: Problem) -> tuple[str, ...]:
    parameters, notes = problem.parameters, []
    if problem.pieces > 1:
        notes.append(f"The measurements fall into {problem.pieces:,} pieces, which no method can join.")
    if parameters.noise == "drawn" and len(parameters.heights) != parameters.states:
        notes.append(
            f"The {len(parameters.heights):,} heights of P₀ are spread over {parameters.states:,} states."
        )
    return tuple(notes)
