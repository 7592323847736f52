"""The files of File > Export results."""

from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.figures import FIGURES
from picasso_gui.experiments.presets import preset_bytes
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.experiments.sweep_pools import processes
from picasso_gui.experiments.sweep_table import table_bytes
from picasso_gui.experiments.sweep_tally import Snapshot
from picasso_gui.files.output_folders import write_together
from picasso_gui.gui.sweep.picture import picture_bytes


def export(sweep: SweepParameters, snapshot: Snapshot | None, log: bool | None, folder: Path) -> None:
    if snapshot is None:
        raise InputError("The sweep has no results yet. Export once the picture has appeared.")
    name = sweep.figure if sweep.figure in FIGURES else "sweep"
    # Qt draws widgets only on a process's main thread, and ours must keep the window moving.
    with processes(1) as artist:
        pictures = {kind: artist.submit(picture_bytes, sweep, snapshot, kind, log) for kind in ("png", "svg")}
        files = [
            (f"{name}.csv", table_bytes(sweep, snapshot)),
            (f"{name}.json", preset_bytes("sweep", sweep.pinned(), folder)),
            *((f"{name}.{kind}", picture.result()) for kind, picture in pictures.items()),
        ]
    write_together(folder, files, inputs=sweep.inputs())
