"""A method has the same colour in every picture."""

from itertools import count

from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.gui.sweep.words import fixed_parameters

_PUBLISHED, _OURS = 0, 2
_FIXED = {
    "paper": _PUBLISHED, "mcmv": _PUBLISHED, "best": _OURS, "joint": _OURS, "answers": _OURS,
    "distilled": 1, "power": 1, "epmv": 3, "infogain": 4, "random": 1,
}  # fmt: skip


def colours_of(sweep: SweepParameters) -> list[int]:
    """An index into the theme's colours for each method. A second variant of a method takes a spare one."""
    fixed = dict(fixed_parameters(sweep))
    wanted = [_FIXED.get(_way(fixed | method.values)) for method in sweep.methods]
    spare = (colour for colour in count() if colour not in (*wanted, _PUBLISHED, _OURS))
    return [
        next(spare) if colour is None or colour in wanted[:place] else colour
        for place, colour in enumerate(wanted)
    ]


def _way(values: dict[str, object]) -> str:
    """Bayesian PICASSO goes by its localiser, which is MCMV as published."""
    way = values.get("method", values.get("strategy"))
    return str(values["localiser"] if way == "bayesian" else way)
