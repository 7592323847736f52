"""A simulated problem and each method's run on it, with nothing drawn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import require_memory
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.ppm_parameters import Method, PpmParameters
from picasso_gui.experiments.ppm_views import Record
from picasso_gui.ppm import noise
from picasso_gui.ppm.differences import PAPER_MU, align_differences, default_steps, published_steps
from picasso_gui.ppm.graphs import merge_by_votes, mixes_fast
from picasso_gui.ppm.operators import Differences, memory_needed
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.solver import Step, Weights, iterate
from picasso_gui.ppm.spectral import low_rank, phases

GAUSSIAN_MU = 20.0
"""In units of 1/σₘ(L)."""
_START_STEPS = 40


@dataclass(frozen=True, eq=False)
class Instance:
    parameters: PpmParameters
    truth: Ints
    p0: Floats
    measured: Differences
    """With P₀ in it, except under random corruption, whose L needs none."""
    well_connected: bool
    pieces: int

    def rng(self) -> np.random.Generator:
        """The same draws for every method, whatever ran before."""
        return np.random.default_rng([self.parameters.seed, 1])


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
    if observed == 1 or mixes_fast(measured, rng):
        return Instance(parameters, truth, p0, measured, True, 1)
    _, piece_of = merge_by_votes(measured, np.zeros(n, np.int32), rng)
    return Instance(parameters, truth, p0, measured, False, int(piece_of.max()) + 1)


def noise_of(parameters: PpmParameters) -> Floats:
    m = parameters.states
    if parameters.noise == "corruption":
        return noise.corruption(m, parameters.pi0)
    if parameters.noise == "gaussian":
        return noise.modified_gaussian(m, parameters.sigma)
    return noise.stretched(np.array(parameters.heights), m)


def steps(instance: Instance, method: Method) -> Iterator[Step]:
    """The start as step 0, then every iterate."""
    return {"best": _default, "paper": _published, "power": _plain_power}[method](instance)


def solve(instance: Instance, method: Method) -> Record:
    record = Record()
    for step in steps(instance, method):
        record = record.after(step, instance.truth)
    return record


def _published(instance: Instance) -> Iterator[Step]:
    parameters, measured = instance.parameters, instance.measured
    gaussian = parameters.noise == "gaussian"
    column, sigma2, sigma_m = low_rank(measured, instance.rng(), tolerance=0 if gaussian else 1e-4)
    if parameters.start_steps:
        column = low_rank(measured, instance.rng(), parameters.start_steps).column
    factor, sigma = (GAUSSIAN_MU, sigma_m) if gaussian else (PAPER_MU, sigma2)
    mu = (parameters.mu or factor) / sigma
    start = (
        _chosen_start(instance) if parameters.start in ("random", "perturbed") else onto_simplex(column, mu)
    )
    yield _first(start)
    yield from published_steps(measured, start, mu, parameters.max_steps)


def _default(instance: Instance) -> Iterator[Step]:
    """It estimates the noise, as it must on real data, unless that is drawn and so of no known family."""
    parameters, measured = instance.parameters, instance.measured
    if parameters.noise != "drawn":
        measured = replace(measured, noise=None)
    if not instance.well_connected:
        yield from _piece_by_piece(measured, parameters.seed)
        return
    start = (
        _chosen_start(instance) if parameters.start else phases(measured, instance.rng()).weights(measured.m)
    )
    yield _first(start)
    yield from default_steps(measured, instance.rng(), start, parameters.max_steps)


def _piece_by_piece(measured: Differences, seed: int) -> Iterator[Step]:
    """On a thin graph the default method also joins groups by vote, which has no iterates to show."""
    yield _first(np.full((measured.n, measured.m), 1 / measured.m, np.float32))
    result = align_differences(measured.i, measured.j, measured.y, measured.m, seed=seed)
    corners = one_hot(np.pad(result.states, (0, measured.n - len(result.states))), measured.m)
    yield Step(1, corners, 1.0, corners, result.stop)


def _plain_power(instance: Instance) -> Iterator[Step]:
    """z ← Lz/‖Lz‖, scaled and moved to the length and the plane of the truth. L ignores the move."""
    measured = instance.measured
    length = math.sqrt(measured.n * (1 - 1 / measured.m))

    def normalised(product: Weights, _: float) -> Weights:
        return 1 / measured.m + product * (length / max(float(np.linalg.norm(product)), 1e-30))

    start = _chosen_start(instance)
    yield _first(start)
    yield from iterate(
        measured.times, normalised, start, 1, max_steps=instance.parameters.max_steps, tolerance=0.01
    )


def _chosen_start(instance: Instance) -> Weights:
    parameters, rng, (n, m) = instance.parameters, instance.rng(), (len(instance.truth), len(instance.p0))
    if parameters.start == "spectral":
        column, sigma2, _ = low_rank(instance.measured, rng, parameters.start_steps or _START_STEPS)
        return onto_simplex(column, PAPER_MU / sigma2)
    if parameters.start == "perturbed":
        # A wrong state adds 2 to ‖z − x‖², and ‖x‖² is n.
        states, moved = instance.truth.copy(), rng.permutation(n)[: int(n * parameters.distance**2 / 2)]
        states[moved] += rng.integers(1, m, len(moved))
        return one_hot(states % m, m)
    heights = rng.standard_exponential((n, m), np.float32)
    uniform_on_simplex: Weights = heights / heights.sum(axis=1, keepdims=True)
    return uniform_on_simplex


def _first(start: Weights) -> Step:
    return Step(0, start, 1.0, start, None)
