"""The numbers behind a card. They come from the frame, since plots stretch and round what they draw."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from picasso_gui.files.writing import csv_bytes
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.gauge import Gauge
from picasso_gui.gui.widgets import Card

if TYPE_CHECKING:
    from picasso_gui.experiments.ppm_data import DataFrame
    from picasso_gui.experiments.ppm_views import PpmFrame

Columns = Mapping[str, Any]
Work = Callable[[], bytes]


def table_of(card: Card, frame: Any, parameters: Any) -> Work | None:
    """Work for any thread that gives the CSV of this moment; None if the card shows no numbers."""
    if frame is None:
        return None
    if _is(frame, "Snapshot"):
        from picasso_gui.experiments.sweep_table import table_bytes

        return partial(table_bytes, parameters, frame)
    if _is(frame, "DataFrame"):
        return _own_measurements(card, frame)
    if hasattr(card, "numbers"):
        return partial(_csv, card.numbers())
    for kind in type(card).__mro__:
        if read := _READERS.get(kind.__name__):
            columns = read(card, frame)
            return partial(_csv, columns) if columns else None
    return None


def _is(frame: object, kind: str) -> bool:
    """By name, so that a menu in one panel does not load all the others."""
    return type(frame).__name__ == kind


def _csv(columns: Columns) -> bytes:
    """A missing number is an empty cell."""
    rows = ([None if cell != cell else cell for cell in row] for row in zip_longest(*columns.values()))
    return csv_bytes(list(columns), rows)


def _cells(down: tuple[str, Any], across: tuple[str, Any], tables: Columns) -> Columns:
    """A row for each cell of the tables."""
    places = np.meshgrid(down[1], across[1], indexing="ij")
    named = {down[0]: places[0], across[0]: places[1], **tables}
    return {name: np.ravel(table) for name, table in named.items()}


def _curves(card: Curves, frame: Any) -> Columns:
    (x, y), shown = card.axis_labels, card.shown
    if _is(frame, "CompressFrame"):  # Its panel takes the logarithms itself.
        shown = [(name, values) for (name, _), values in zip(shown, frame.curves, strict=False)]
    count = max((len(values) for _, values in shown), default=0)
    steps: Sequence[object] = range(count)
    if _is(frame, "MatchingFrame"):
        steps = ["Input", "Start", *range(1, count)][:count]
    return {x: steps} | {f"{y}: {name}" if len(shown) > 1 else y: values for name, values in shown}


def _subspaces(card: Card, frame: Any) -> Columns:
    scores = {} if frame.scores is None else {"Wins / T": frame.scores}
    return {"Subspace": frame.run.group_names, "Probability": frame.posterior, **scores}


def _items(card: Card, frame: Any) -> Columns:
    """Each item on the principal components of its own subspace."""
    run, items = frame.run, frame.run.items
    shown = np.arange(len(items)) if frame.subspace is None else items.members[frame.subspace]
    names = {} if items.names is None else {"Name": (items.names[item] for item in shown)}
    return {
        "Item": shown,
        **names,
        "Subspace": (run.group_names[group] for group in items.group_index[shown]),
        "Principal component 1 (spreads)": run.atlas.flat[shown, 0],
        "Principal component 2 (spreads)": run.atlas.flat[shown, 1],
    }


def _iterates(card: Card, frame: "PpmFrame") -> Columns:
    count = len(frame.points)
    states = {"True state": frame.problem.truth[:count], "State": frame.states[:count]}
    return {"Variable": range(count), **states, "x": frame.points[:, 0], "y": frame.points[:, 1]}


def _heat(card: Card, frame: "PpmFrame") -> Columns:
    from picasso_gui.experiments.ppm_views import heat_states

    problem = frame.problem
    if card.accessibleName().startswith("Weights"):
        states = heat_states(len(problem.p0))
        return _cells(("Variable", problem.mapped), ("State", states), {"Weight": frame.weights})
    return _cells(("i", problem.tabled), ("j", problem.tabled), {"Measured difference": problem.table})


def _spectrum(card: Card, frame: "PpmFrame") -> Columns:
    values = frame.problem.spectrum
    return {} if values is None else {"Rank": range(1, len(values) + 1), "Eigenvalue": values}


def _noise(card: Card, frame: "PpmFrame") -> Columns:
    p0 = frame.problem.p0
    errors = np.arange(len(p0)) - (len(p0) - 1) // 2
    return {"Error": errors, "Chance": p0[errors]}


def _pairs(card: Card, frame: Any) -> Columns:
    numbers = frame.problem.scored + 1
    shares = {"Share in the input": frame.problem.input_score.matrix, "Share now": frame.score.matrix}
    return _cells(("Frame", numbers), ("Other frame", numbers), shares)


def _shapes(card: Card, frame: Any) -> Columns:
    errors = {} if frame.errors is None else {"Error (°)": frame.errors}
    confidence = {"Confidence": frame.confidence} if frame.scored else {}
    return {"Shape": range(1, len(frame.rotations) + 1), "Name": frame.scenery.names, **errors, **confidence}


def _cost(card: Any, frame: Any) -> Columns:
    degrees, costs = card.curve.getData()
    return {} if degrees is None else dict(zip(card.axis_labels, (degrees, costs), strict=True))


def _scan(card: Any, frame: Any) -> Columns:
    panel = card.parentWidget()
    shown, name = panel.shown, next(name for name, picture in panel.pictures.items() if picture is card)
    if name in ("first", "second"):
        table = {"Phase (°)": np.angle(shown.candidates[..., int(name == "second")], deg=True)}
    elif name == "choice":
        table = {"Candidate": 1 + shown.choice}
    elif name == "fraction":
        table = {"Fat fraction (%)": 100 * shown.fat_fraction}
    else:
        table = {name.capitalize(): getattr(shown, name)}
    across, down = map(np.arange, shown.choice.shape)
    return _cells(("x", across), ("y", down), table)


def _other(card: Card, frame: Any) -> Columns:
    if card.findChild(Gauge):
        symbol, value, (threshold, _), limit, _ = frame.problem.outlook
        return {symbol: [value], "Threshold": [threshold], "No method is exact under": [limit]}
    return _shapes(card, frame) if _is(frame, "ShapesFrame") else {}


def _own_measurements(card: Card, frame: "DataFrame") -> Work:
    rows: Iterable[Sequence[object]]
    unit = frame.table.unit
    if card.accessibleName().startswith("Measurements"):
        header = ["Row", "i", "j", f"Given ({unit})", f"Fitted ({unit})"]
        rows = map(frame.measurement, frame.disagreeing)
    else:
        header, rows = ["Node", f"State ({unit})", "Confidence", "Piece"], map(frame.node, frame.by_doubt)
    return partial(csv_bytes, header, rows)


_READERS: dict[str, Callable[[Any, Any], Columns]] = {
    "Curves": _curves,
    "PosteriorBars": _subspaces,
    "ItemMap": _items,
    "Simplex": _iterates,
    "PhaseWheel": _iterates,
    "HeatMap": _heat,
    "Spectrum": _spectrum,
    "NoiseBars": _noise,
    "PairMatrix": _pairs,
    "GradesPlot": _shapes,
    "CostPlot": _cost,
    "ScanPicture": _scan,
    "Card": _other,
}
