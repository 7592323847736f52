"""The lines that the papers' theorems draw over a sweep, ready-made or the user's own."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments import parameters_of
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.sweep import Axis, SweepParameters
from picasso_gui.ppm.differences import theory
from picasso_gui.search.two_phases import comparisons_per_subspace

Lines = dict[str, tuple[Floats, Floats]]
"""By name, x and y in the units of the picture's axes. NaN is a point that the line lacks."""

_SIZES = {"n", "m", "observed"}
_NOISE_LEVEL = {"corruption": "pi0", "gaussian": "sigma"}
_SHARES = {"misclassification_rate", "exact"}
_HALVINGS = 12


def theory_for(parameters: SweepParameters, measure: str | None = None) -> Lines:
    """For the picture of `measure`, by default the first. Empty where no theorem applies."""
    return _lines(parameters.model_dump_json(exclude={"trials", "seed"}), measure or parameters.measures[0])


@lru_cache(maxsize=8)
def _lines(description: str, measure: str) -> Lines:
    """Kept, since every snapshot of a sweep asks again."""
    sweep = SweepParameters.model_validate_json(description)
    draw = {"search": _search_lines, "ppm": _ppm_lines}.get(sweep.panel)
    if not draw or not all(type(value) in (int, float) for axis in sweep.axes for value in axis.values):
        return {}
    corner = sweep.base | ({"data": sweep.data} if sweep.data else {}) | sweep.place((0, 0))
    try:
        models = [parameters_of(sweep.panel).checked(corner | method.values) for method in sweep.methods]
    except ParameterError:
        return {}
    # Methods that change the problem would each need a line of their own.
    problem = {"goal", "subspaces", "rho", "true_rho", "tau", "delta", "answerer", "noise", "p0", *_SIZES}
    problems = [model.model_dump(include=problem | {*_NOISE_LEVEL.values()}) for model in models]
    return draw(sweep, models[0], measure) if all(each == problems[0] for each in problems) else {}


def _values(axis: Axis) -> Floats:
    return np.sort(np.array(axis.values, float))


def _search_lines(sweep: SweepParameters, search: Any, measure: str) -> Lines:
    """The theory is that of equation (1), with the ρ that the search assumes."""
    swept = {axis.name for axis in sweep.axes}
    as_assumed = search.answerer == "equation" and search.true_rho is None and search.session is None
    if sweep.y or not as_assumed or "true_rho" in swept:
        return {}
    if sweep.x is None:
        level = np.array([0, search.limit]), np.full(2, 1 - search.tau)
        return {"1 − τ": level} if measure == "right_subspace_curve" else {}
    xs = _values(sweep.x)
    at = {
        name: xs if name in swept else np.full(len(xs), getattr(search, name))
        for name in ("subspaces", "rho", "tau", "delta")
    }
    if measure == "right_subspace":
        return {"1 − δ": (xs, 1 - at["delta"])} if "delta" in swept else {"1 − τ": (xs, 1 - at["tau"])}
    synthetic = search.data is None and search.world == "synthetic"
    if measure != "answers" or search.goal != "subspace" or not synthetic:
        return {}
    bound = np.vectorize(_answers_by_theorem)(at["subspaces"], at["rho"], at["delta"])
    trend = {"K ln K": (xs, xs * np.log(xs.clip(1)))} if "subspaces" in swept else {}
    return {"Theorem 2.1": (xs, bound)} | trend


def _answers_by_theorem(subspaces: int, rho: float, delta: float) -> float:
    possible = subspaces > 1 and rho < 0.5 and delta > 0
    return float(subspaces * comparisons_per_subspace(subspaces, rho, delta)) if possible else math.nan


def _ppm_lines(sweep: SweepParameters, ppm: Any, measure: str) -> Lines:
    """A threshold is a curve across a map, and an upright line over a share against one parameter."""
    # This loads scipy.sparse, which the list of figures has no need to wait for.
    from picasso_gui.experiments.ppm.runs import noise_of

    level, swept = _NOISE_LEVEL.get(ppm.noise), {axis.name for axis in sweep.axes}
    if ppm.data or not sweep.x or not swept & {*_SIZES, level} or not (sweep.y or measure in _SHARES):
        return {}
    if any(_values(axis)[0] <= 0 for axis in sweep.axes if axis.name in {*_SIZES, "sigma"}):
        return {}

    def threshold(at: Any) -> theory.Threshold:
        return theory.corruption_threshold(at.n, at.m, at.observed)

    def is_possible(at: Any) -> bool:
        p0 = noise_of(at.model_copy(update={"m": round(at.m)}))
        return theory.nearest_shift(p0).kl_min > theory.kl_threshold(at.n, at.observed).value

    rows, columns = sweep.shape[1:]
    cells = [(row, column) for row in (0, rows - 1) for column in (0, columns - 1)]
    corners = [ppm.model_copy(update=sweep.place(cell)) for cell in cells]
    # The sparsest cell names the line, so that its formula has p in it if any has.
    sparsest = {"observed": min(at.observed for at in corners)}
    formulas = sorted({threshold(at.model_copy(update=sparsest)).formula for at in corners}, reverse=True)
    tests: dict[str, Callable[[Any], bool]] = {}
    if ppm.noise == "corruption":
        formula = formulas[0] if len(formulas) == 1 else f"max({', '.join(formulas)})"
        tests[f"π₀ = {formula}"] = lambda at: at.pi0 > threshold(at).value
    # The limit is proved for a fixed number of states.
    if "m" not in swept:
        tests[f"KL min = {theory.kl_threshold(ppm.n, **sparsest).formula}"] = is_possible
    lines = {name: _boundary(sweep, ppm, test, level) for name, test in tests.items()}
    return {name: line for name, line in lines.items() if np.isfinite(np.add(*line)).any()}


def _boundary(
    sweep: SweepParameters, ppm: Any, test: Callable[[Any], bool], level: str | None
) -> tuple[Floats, Floats]:
    """Where `test` changes, sought along the noise's axis if there is one."""
    assert sweep.x
    if not sweep.y:
        return np.full(2, _crossing(ppm, sweep.x, test)), np.array([0.0, 1.0])
    upright = sweep.y.name == level or (sweep.x.name != level and sweep.y.name in _SIZES)
    across, along = (sweep.x, sweep.y) if upright else (sweep.y, sweep.x)
    places = _values(across)
    slices = (ppm.model_copy(update={across.name: at}) for at in places.tolist())
    found = np.array([_crossing(each, along, test) for each in slices])
    return (places, found) if upright else (found, places)


def _crossing(ppm: Any, axis: Axis, test: Callable[[Any], bool]) -> float:
    def passes(value: float) -> bool:
        return test(ppm.model_copy(update={axis.name: value}))

    low, high = _values(axis)[[0, -1]].tolist()
    if (at_low := passes(low)) == passes(high):
        return math.nan
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if passes(middle) == at_low else (low, middle)
    return float(low + high) / 2
