"""The figures of both papers, as ready-made sweeps. See docs/papers.md.

The lines that the papers' theorems draw over a sweep, ready-made or the user's own.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments import parameters_of
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.sweep import Axis, Method, SweepParameters
from picasso_gui.ppm import theory
from picasso_gui.search.algorithms_1_and_2 import comparisons_per_subspace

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


__all__ = ["FIGURES", "Figure", "theory_for"]


@dataclass(frozen=True)
class Figure:
    title: str
    values: dict[str, Any]
    needs_data: bool = False
    """Whether it is about the user's collection. With none, it runs on the drawn families."""

    @cached_property
    def parameters(self) -> SweepParameters:
        """Checking them imports the figure's panel, which the other figures need not wait for."""
        return SweepParameters(**self.values)

    def theory(self, parameters: SweepParameters, measure: str | None = None) -> Lines:
        """The lines follow `parameters`, so they stay true when the user changes the sweep."""
        return theory_for(parameters, measure)

    @property
    def rivals(self) -> tuple[Method, Method]:
        """The published method, and our default."""
        return self.parameters.methods[0], _JOINT if self.parameters.panel == "search" else _DEFAULT


_BAYESIAN = Method(label="Bayesian PICASSO", values={"strategy": "bayesian"})
_DISTILLED = Method(label="Distilled PICASSO", values={"strategy": "distilled"})
_JOINT = Method(label="Joint search", values={"strategy": "joint"})
_PUBLISHED = Method(label="Published", values={"method": "paper"})
_DEFAULT = Method(label="Default", values={"method": "best"})
_LOCALISERS = {"mcmv": "MCMV", "epmv": "EPMV", "infogain": "InfoGain", "random": "Random pairs"}

_SECTION_3 = {"dimensions": 10, "rank": 5, "items": 2000, "rho": 0.1, "tau": 0.01}
"""The paper gives d, r and τ. It leaves the number of items and ρ open."""
_STEPS = 30
"""The theorems promise O(log n) steps. A run that is still moving by then is nearly always lost."""


def _axis(name: str, values: Iterable[float]) -> Axis:
    return Axis(name=name, values=tuple(round(value, 6) for value in values))


def _multiples(name: str, step: float, first: int, last: int) -> Axis:
    return _axis(name, (step * count for count in range(first, last + 1)))


def _figure(name: str, title: str, *, needs_data: bool = False, **sweep: Any) -> tuple[str, Figure]:
    return name, Figure(title, {"figure": name, **sweep}, needs_data)


def _choosing(name: str, title: str, x: Axis, methods: tuple[Method, ...]) -> tuple[str, Figure]:
    base = _SECTION_3 | {"goal": "subspace", "subspaces": 10}
    del base[x.name]
    measures = "answers", "right_subspace"
    return _figure(
        name, title, panel="search", base=base, x=x, measures=measures, methods=methods, trials=100
    )


def _diagram(name: str, title: str, x: Axis, y: Axis, **base: object) -> tuple[str, Figure]:
    """The paper plots the share of wrong states, but its thresholds are those of exact recovery."""
    base["max_steps"] = _STEPS
    measures = "misclassification_rate", "exact"
    return _figure(
        name, title, panel="ppm", base=base, x=x, y=y, measures=measures, methods=(_PUBLISHED,), trials=10
    )


FIGURES = dict(
    [
        _choosing(
            "subspaces",
            "PICASSO Fig. 2a: choosing among K subspaces",
            _axis("subspaces", (2, 3, 5, 7, 10, 14, 20, 30, 50)),
            (_BAYESIAN, _DISTILLED, _JOINT),
        ),
        _choosing(
            "rho",
            "PICASSO Fig. 2b: choosing a subspace as errors grow",
            _multiples("rho", 0.05, 0, 8),
            (_BAYESIAN, _JOINT),
        ),
        _figure(
            "localisation",
            "PICASSO Fig. 3: localising within a subspace",
            panel="search",
            # Joint search would otherwise gain from knowing that the target is an item.
            base=_SECTION_3 | {"subspaces": 1, "items": 1000, "answers": 60, "listed": False},
            x=None,
            measures=("error_curve",),
            methods=(
                *(Method(label=label, values={"localiser": name}) for name, label in _LOCALISERS.items()),
                _JOINT,
            ),
            trials=100,
        ),
        _figure(
            "images",
            "PICASSO Fig. 4: choosing the class of a picture",
            needs_data=True,
            panel="search",
            base={"world": "drawn", "goal": "subspace", "rho": 0.1, "tau": 0.01, "limit": 100},
            x=None,
            measures=("right_subspace_curve",),
            methods=(_BAYESIAN,),
            trials=1000,
        ),
        _diagram(
            "corruption",
            "PPM under random corruption",
            _multiples("n", 25, 1, 20),
            _multiples("pi0", 0.015, 1, 20),
            noise="corruption",
            m=10,
        ),
        _diagram(
            "gaussian",
            "PPM under modified Gaussian noise",
            _multiples("n", 25, 1, 20),
            _multiples("sigma", 0.15, 4, 19),
            noise="gaussian",
            m=5,
        ),
        _diagram(
            "incomplete",
            "PPM with a share of the pairs measured",
            _axis("observed", (0.05, 0.065, 0.085, 0.11, 0.15, 0.2, 0.25, 0.33, 0.44, 0.58, 0.76, 1)),
            _multiples("pi0", 0.03, 1, 16),
            noise="corruption",
            n=400,
            m=10,
        ),
        _diagram(
            "large-m",
            "PPM with many states",
            _axis("m", (2, 3, 5, 8, 13, 20, 32, 50, 80, 128)),
            _multiples("pi0", 0.02, 1, 13),
            noise="corruption",
            n=200,
        ),
    ]
)
