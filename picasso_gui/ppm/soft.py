"""Soft steps, for few states: approximate message passing (Perry, Wein, Bandeira & Moitra, 2018)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.ppm.fitting import Noise, fit_noise
from picasso_gui.ppm.operators import Differences, blurred
from picasso_gui.ppm.solver import Step, Stop, Weights

_DOUBT = 1e-3
"""The share of uniform noise that any P₀ is given, so that no one measurement rules a state out."""
_SETTLED = 0.02
_SAMPLE = 2**16
_UNDAMPED = 12
_UNSURE = 0.4
"""Sureness is a row's mean ‖z‖² − 1/m. Simulated runs that found the states ended above 0.8."""
_FADED = 0.5
"""The share of its sureness at step 4 under which a run is given up. Simulated late successes kept 0.6."""
_KEPT = 0.3
"""The share of its old scores that a variable keeps after the undamped steps, which can swing on grids."""


def soft_steps(measured: Differences, weights: Weights, max_steps: int = 100) -> Iterator[Step]:
    """z ← softmax(Σⱼ log(P₀ ∗ zⱼ) − echo), where each row of z is the posterior of a state.

    The echo (the Onsager term) is what a variable told its partners a step ago, coming back.
    P₀ is estimated as the steps go, unless it is known.
    """
    m, sent, scores = measured.m, None, None
    sureness: list[float] = []
    squares = measured.sum_of_squares()[:, None]
    every = max(len(measured.y) // _SAMPLE, 1)

    @lru_cache(maxsize=2)  # The likeliest states settle, or swing, long before the weights do.
    def noise_given(states: bytes) -> Noise:
        return fit_noise(measured, np.frombuffer(states, np.intp), every=every).noise

    for number in range(1, max_steps + 1):
        progress.report("Iterating")
        chances = measured.noise
        if chances is None:
            noise = noise_given(weights.argmax(axis=1).tobytes())
            # A poor start shows no signal, and steps that expect none wipe it out.
            faintest = min(measured.mean_degree**-0.5, 0.1) if number < _UNDAMPED else 0
            chances = replace(noise, clean=max(noise.clean, faintest)).chances
        gains = np.fft.rfft((1 - _DOUBT) * chances + _DOUBT / m).conj().astype(np.complex64)
        to_i, to_j = blurred(weights, gains)
        told = np.log(to_i)
        product = evidence = measured.passed_on(told, told if to_j is to_i else np.log(to_j))
        openness = 1 - (np.abs(np.fft.rfft(weights)) ** 2).mean(axis=0)
        if sent is not None:
            echo = squares * np.fft.irfft(np.fft.rfft(sent) * (gains.conj() * openness), m)
            product = (evidence - echo).astype(np.float32, copy=False)
        scores = product if scores is None or number < _UNDAMPED else _KEPT * scores + (1 - _KEPT) * product
        earlier, weights, sent = weights, _softmax(scores), told
        settled = _settled(earlier, weights, number)
        sureness.append(float(np.square(weights).sum(axis=1).mean()) - 1 / m)
        is_last = number == max_steps or _is_hopeless(sureness, m)
        stop = Stop.CONVERGED if settled else Stop.STEP_LIMIT if is_last else None
        yield Step(number, scores, 1.0, weights, stop, evidence)
        if stop:
            return


def _settled(earlier: Weights, weights: Weights, number: int) -> bool:
    """Whether little changed, for the size of the weights: a faint start changes little, yet grows."""
    change = np.abs(weights - earlier)
    small = _SETTLED * float((weights.max(axis=1) - weights.min(axis=1)).mean()) + 1e-6
    return bool(change.max() <= small or (number > _UNDAMPED and change.sum(axis=1).mean() <= small / 10))


def _is_hopeless(sureness: list[float], m: int) -> bool:
    """Whether unsure weights have faded, or have long failed to grow. They would wander for ever."""
    if len(sureness) <= _UNDAMPED or sureness[-1] > _UNSURE:
        return False
    is_late = len(sureness) > _UNDAMPED + 2 * m  # With many states, a signal can take hold late.
    return sureness[-1] < sureness[3] * (1 if is_late else _FADED)


def _softmax(scores: Floats) -> Weights:
    # The floor keeps clear of subnormal numbers, which are slow.
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    weights: Weights = odds / odds.sum(axis=1, keepdims=True)
    return weights
