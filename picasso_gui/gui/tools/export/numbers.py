"""The numbers behind a card. They come from the frame, since plots stretch and round what they draw."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from picasso_gui.files.writing import csv_bytes
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.widgets.card import Card

if TYPE_CHECKING:  # A menu in one panel should not load all the others.
    from picasso_gui.experiments.compress import CompressFrame
    from picasso_gui.experiments.dixon import DixonFrame
    from picasso_gui.experiments.matching import MatchingFrame
    from picasso_gui.experiments.ppm import MeasurementsFrame
    from picasso_gui.experiments.ppm.views import PpmFrame
    from picasso_gui.experiments.search.views import SearchFrame
    from picasso_gui.experiments.shapes import ShapesFrame
    from picasso_gui.gui.panels.compress import CompressPanel
    from picasso_gui.gui.panels.dixon import DixonPanel
    from picasso_gui.gui.panels.label.guesses import Guesses
    from picasso_gui.gui.panels.matching import MatchingPanel
    from picasso_gui.gui.panels.ppm import PpmPanel
    from picasso_gui.gui.panels.search import SearchPanel
    from picasso_gui.gui.panels.shapes import ShapesPanel
    from picasso_gui.gui.panels.shapes.plots import CostPlot

Columns = Mapping[str, Any]
Work = Callable[[], bytes]


def table_of(card: Card, page: Any, frame: Any) -> Work | None:
    """Work for any thread that gives the CSV of this moment; None if the card shows no numbers."""
    if frame is None:
        return None
    if page.name == "sweep":
        from picasso_gui.experiments.sweep.tally import table_bytes

        return partial(table_bytes, page.parameters, frame)
    if reader := _READERS.get(page.name):
        return reader(card, page.guesses if page.name == "label" else page.panel, frame)
    return _work(_curves(card)) if isinstance(card, Curves) else None


def _of_guesses(card: Card, view: "Guesses | SearchPanel", frame: "SearchFrame") -> Work | None:
    if card is view.bars:
        return _work(_subspaces(frame))
    return _work(_items(frame)) if card is view.map else None


def _of_search(card: Card, panel: "SearchPanel", frame: "SearchFrame") -> Work | None:
    return _work(_curves(card)) if isinstance(card, Curves) else _of_guesses(card, panel, frame)


def _of_compress(card: Card, panel: "CompressPanel", frame: "CompressFrame") -> Work | None:
    if card is not panel.curves:
        return None
    # The panel takes the logarithms itself.
    shown = [(name, values) for (name, _), values in zip(panel.curves.shown, frame.curves, strict=False)]
    return _work(_curves(panel.curves, shown))


def _of_ppm(card: Card, panel: "PpmPanel", frame: "PpmFrame | MeasurementsFrame") -> Work | None:
    from picasso_gui.experiments.ppm import MeasurementsFrame

    if isinstance(frame, MeasurementsFrame):
        return _disagreeing(frame) if card is panel.own.disagreeing else _nodes(frame)
    if isinstance(card, Curves):
        return _work(_curves(card))
    view = panel.simulation
    readers: dict[object, Callable[[PpmFrame], Columns]] = {
        view.simplex: _iterates,
        view.wheel: _iterates,
        view.weights: _weights,
        view.measurements: _measured,
        view.spectrum: _spectrum,
        view.noise: _noise,
        view.gauge.parentWidget(): _threshold,
    }
    return _work(readers[card](frame)) if card in readers else None


def _of_matching(card: Card, panel: "MatchingPanel", frame: "MatchingFrame") -> Work | None:
    if card is panel.curve:
        return _work(_curves(panel.curve, first_steps=("Input", "Start")))
    return _work(_pairs(frame)) if card is panel.matrix else None


def _of_shapes(card: Card, panel: "ShapesPanel", frame: "ShapesFrame") -> Work | None:
    if card is panel.costs:
        return _work(_cost(panel.costs))
    return _work(_curves(panel.trend) if card is panel.trend else _shapes(frame))


def _of_dixon(card: Card, panel: "DixonPanel", frame: "DixonFrame") -> Work | None:
    if card is panel.curve:
        return _work(_curves(panel.curve))
    name = next((name for name, picture in panel.pictures.items() if picture is card), None)
    return _work(_scan(panel.shown, name)) if name and panel.shown else None


_READERS: dict[str, Callable[[Card, Any, Any], Work | None]] = {
    "label": _of_guesses,
    "search": _of_search,
    "compress": _of_compress,
    "ppm": _of_ppm,
    "matching": _of_matching,
    "shapes": _of_shapes,
    "dixon": _of_dixon,
}


def _work(columns: Columns) -> Work | None:
    return partial(_csv, columns) if columns else None


def _csv(columns: Columns) -> bytes:
    """A missing number is an empty cell."""
    rows = ([None if cell != cell else cell for cell in row] for row in zip_longest(*columns.values()))
    return csv_bytes(list(columns), rows)


def _cells(down: tuple[str, Any], across: tuple[str, Any], tables: Columns) -> Columns:
    """A row for each cell of the tables."""
    places = np.meshgrid(down[1], across[1], indexing="ij")
    named = {down[0]: places[0], across[0]: places[1], **tables}
    return {name: np.ravel(table) for name, table in named.items()}


def _curves(
    card: Curves, shown: Sequence[tuple[str, Any]] = (), first_steps: Sequence[object] = (0,)
) -> Columns:
    (x, y), shown = card.axis_labels, shown or card.shown
    count = max((len(values) for _, values in shown), default=0)
    steps = [*first_steps, *range(1, count)][:count]
    return {x: steps} | {f"{y}: {name}" if len(shown) > 1 else y: values for name, values in shown}


def _subspaces(frame: "SearchFrame") -> Columns:
    scores = {} if frame.scores is None else {"Wins / T": frame.scores}
    return {"Subspace": frame.run.group_names, "Probability": frame.posterior, **scores}


def _items(frame: Any) -> Columns:
    """Each item on the principal components of its own subspace."""
    run, items = frame.run, frame.run.items
    shown = np.arange(len(items)) if frame.subspace is None else items.members[frame.subspace]
    names = {} if items.names is None else {"Name": (items.names[item] for item in shown)}
    return {
        "Item": shown,
        **names,
        "Subspace": (run.group_names[group] for group in items.group_index[shown]),
        "Principal component 1 (spreads)": run.layout.flat[shown, 0],
        "Principal component 2 (spreads)": run.layout.flat[shown, 1],
    }


def _iterates(frame: "PpmFrame") -> Columns:
    count = len(frame.points)
    states = {"True state": frame.problem.truth[:count], "State": frame.states[:count]}
    return {"Variable": range(count), **states, "x": frame.points[:, 0], "y": frame.points[:, 1]}


def _weights(frame: "PpmFrame") -> Columns:
    from picasso_gui.experiments.ppm.views import heat_states

    states = heat_states(len(frame.problem.p0))
    return _cells(
        ("Variable", frame.problem.heat_map_variables), ("State", states), {"Weight": frame.weights}
    )


def _measured(frame: "PpmFrame") -> Columns:
    problem = frame.problem
    return _cells(
        ("i", problem.table_variables), ("j", problem.table_variables), {"Measured difference": problem.table}
    )


def _spectrum(frame: "PpmFrame") -> Columns:
    values = frame.problem.spectrum
    return {} if values is None else {"Rank": range(1, len(values) + 1), "Eigenvalue": values}


def _noise(frame: "PpmFrame") -> Columns:
    p0 = frame.problem.p0
    errors = np.arange(len(p0)) - (len(p0) - 1) // 2
    return {"Error": errors, "Chance": p0[errors]}


def _pairs(frame: "MatchingFrame") -> Columns:
    numbers = frame.problem.scored + 1
    shares = {"Share in the input": frame.problem.input_score.matrix, "Share now": frame.score.matrix}
    return _cells(("Frame", numbers), ("Other frame", numbers), shares)


def _shapes(frame: "ShapesFrame") -> Columns:
    errors = {} if frame.errors is None else {"Error (°)": frame.errors}
    confidence = {"Confidence": frame.confidence} if frame.scored else {}
    return {"Shape": range(1, len(frame.rotations) + 1), "Name": frame.scenery.names, **errors, **confidence}


def _cost(card: "CostPlot") -> Columns:
    degrees, costs = card.curve.getData()
    return {} if degrees is None else dict(zip(card.axis_labels, (degrees, costs), strict=True))


def _scan(shown: Any, name: str) -> Columns:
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


def _threshold(frame: "PpmFrame") -> Columns:
    symbol, value, (threshold, _), limit, _ = frame.problem.prediction
    return {symbol: [value], "Threshold": [threshold], "No method is exact under": [limit]}


def _disagreeing(frame: "MeasurementsFrame") -> Work:
    header = ["Row", "i", "j", f"Given ({frame.table.unit})", f"Fitted ({frame.table.unit})"]
    return partial(csv_bytes, header, map(frame.measurement, frame.disagreeing))


def _nodes(frame: "MeasurementsFrame") -> Work:
    header = ["Node", f"State ({frame.table.unit})", "Confidence", "Piece"]
    return partial(csv_bytes, header, map(frame.node, frame.by_doubt))
