"""A user's own measurements, aligned. There is no truth here, so nothing is called an error."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.experiments.base import Frame, fingerprint
from picasso_gui.experiments.ppm_parameters import PpmParameters
from picasso_gui.files.measurement_states import Unit
from picasso_gui.files.measurements import Measurements, load_differences
from picasso_gui.files.reading import paced
from picasso_gui.files.writing import csv_bytes

if TYPE_CHECKING:
    from picasso_gui.ppm.differences import Alignment

DOUBTFUL = 0.9
"""A node of lower confidence is counted as doubtful."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DataFrame(Frame):
    table: Measurements
    result: "Alignment"
    states: Ints
    confidence: Floats
    piece_of: Ints
    """Pieces are numbered from 1, the largest first."""
    by_doubt: Ints
    """The nodes, least confident first."""
    disagreeing: Ints
    """Positions in `table`, the widest miss first."""

    @property
    def pieces(self) -> int:
        return int(self.piece_of.max())

    def in_unit(self, states: int) -> float:
        return states if self.table.unit == "states" else float(f"{states * self.table.step:.7g}")

    def node(self, k: int) -> tuple[str, float, float, int]:
        """Name, state, confidence and piece."""
        sure = round(float(self.confidence[k]), 4)
        return self.table.names[k], self.in_unit(int(self.states[k])), sure, int(self.piece_of[k])

    def measurement(self, e: int) -> tuple[int, str, str, float, float]:
        """Row, both nodes, the difference measured and the one that the states give."""
        table, i, j = self.table, self.table.i[e], self.table.j[e]
        given = int(table.values[e]) if table.unit == "states" else float(table.values[e])
        difference = int(self.states[i] - self.states[j]) % table.m
        fitted = table.codes[difference] if table.codes else self.in_unit(difference)
        return int(table.rows[e]), table.names[i], table.names[j], given, fitted


@lru_cache(maxsize=1)
def _load(
    path: Path, m: int | None, unit: Unit | None, columns: str | None, _version: object
) -> Measurements:
    return load_differences(path, m, unit, columns=columns)


def align_file(path: Path, parameters: PpmParameters) -> DataFrame:
    from picasso_gui.ppm.differences import align_differences

    table = _load(path, parameters.m, parameters.unit, parameters.columns, fingerprint(path))
    result = align_differences(
        table.i, table.j, table.y, table.m, "paper" if parameters.method == "paper" else "best",
        weights=table.weights, seed=parameters.seed,
    )  # fmt: skip
    # The last nodes may stand only in rows that were left out. Each is a piece.
    extra = len(table.names) - len(result.states)
    states, confidence = np.pad(result.states, (0, extra)), np.pad(result.confidence, (0, extra))
    piece_of = np.append(result.piece_of, result.pieces + np.arange(extra))
    ranks = np.argsort(np.argsort(-np.bincount(piece_of), kind="stable"))
    bad = result.disagreeing
    misses = (table.y[bad] - states[table.i[bad]] + states[table.j[bad]]) % table.m
    nodes, pieces, doubtful = len(states), len(ranks), np.count_nonzero(confidence < DOUBTFUL)
    what = f"{nodes:,} nodes aligned" if pieces == 1 else f"{nodes:,} nodes in {pieces:,} separate pieces"
    apart = "No measurement joins the pieces, so states in different pieces cannot be compared."
    return DataFrame(
        caption=f"{what}. Doubtful nodes: {doubtful:,}. "
        f"Measurements that disagree: {len(bad):,} of {len(table.y):,}",
        notes=(apart,) * (pieces > 1) + table.notes,
        table=table,
        result=result,
        states=states,
        confidence=confidence,
        piece_of=ranks[piece_of] + 1,
        by_doubt=np.argsort(confidence, kind="stable"),
        disagreeing=bad[np.argsort(-np.minimum(misses, table.m - misses), kind="stable")],
    )


def data_summary(frame: DataFrame) -> dict[str, object]:
    table, result = frame.table, frame.result
    return {
        "nodes": len(table.names),
        "measurements": len(table.y),
        "m": table.m,
        "unit": table.unit,
        "pieces": frame.pieces,
        "doubtful_nodes": int(np.count_nonzero(frame.confidence < DOUBTFUL)),
        "mean_confidence": round(float(frame.confidence.mean()), 4),
        "disagreeing": len(frame.disagreeing),
        "clean_share": round(result.noise.clean, 4),
        "spread": round(result.noise.spread * table.step, 4),
        "stop": result.stop.value,
    }


def data_outputs(frame: DataFrame) -> Iterator[tuple[str, bytes]]:
    table, unit = frame.table, "" if frame.table.unit == "states" else f"_{frame.table.unit}"
    nodes = map(frame.node, paced("Exporting", range(len(table.names))))
    yield "states.csv", csv_bytes(["node", f"state{unit}", "confidence", "piece"], nodes)
    numbers, firsts, sizes = np.unique(frame.piece_of, return_index=True, return_counts=True)
    measured = np.bincount(frame.piece_of[table.i], minlength=frame.pieces + 1)[1:]
    pieces = zip(numbers, sizes, measured, (table.names[k] for k in firsts), strict=True)
    yield "pieces.csv", csv_bytes(["piece", "nodes", "measurements", "node_at_zero"], pieces)
    rows = map(frame.measurement, paced("Exporting", frame.disagreeing))
    yield "disagreeing.csv", csv_bytes(["row", "i", "j", f"measured{unit}", f"fitted{unit}"], rows)
