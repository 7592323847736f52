"""Every supported kind of file or folder, dropped on the window."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import trimesh
import xlwt
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDropEvent
from scipy.io import savemat
from trimesh.exchange.gltf import export_gltf

from picasso_gui.experiments import PANELS, parameters_of
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session import Session
from picasso_gui.experiments.presets import save_preset
from picasso_gui.files import meshes, pictures, tables
from picasso_gui.files.meshes import point_tables
from picasso_gui.files.tables import excel_parquet
from picasso_gui.gui.widgets import RESOURCES

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(0, 99, (12, 3)).round(2)
SIGNAL = RANDOM.random((6, 6, 2, 3)) * np.exp(1j)
TIMES = (0.0018, 0.0044, 0.007)
TABLES = {
    "search": [["name", "a", "b", "c"], *([f"p{k}", *point] for k, point in enumerate(POINTS))],
    "ppm": [["i", "j", "degrees"], ["a", "b", 10], ["b", "c", 20]],
    "matching": [["frame", "x", "y"], *([k % 2, x, y] for k, (x, y, _) in enumerate(POINTS))],
}


def write_table(path, rows):
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    if path.suffix == ".xls":
        sheet = (book := xlwt.Workbook()).add_sheet("Data")
        for place, cell in np.ndenumerate(np.array(rows, object)):
            sheet.write(*place, cell)
        book.save(path)
    elif path.suffix in excel_parquet.WORKBOOK_SUFFIXES:
        frame.to_excel(path, index=False, engine="odf" if path.suffix == ".ods" else "openpyxl")
    elif path.suffix in excel_parquet.PARQUET_SUFFIXES:
        frame.to_parquet(path)
    else:
        separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix, " ")
        path.write_text("\n".join(separator.join(map(str, row)) for row in rows))


def table_samples(new):
    for panel, rows in TABLES.items():
        for suffix in tables.SUFFIXES:
            write_table(path := new(f"table{suffix}"), rows)
            yield path, panel
    for name, write in {
        ".txt": np.savetxt,
        ".mat": lambda path, xy: savemat(path, {"pts_coord": xy.T}),
    }.items():
        folder = new("")
        for frame in range(3):
            write(folder / f"frame{frame}{name}", POINTS[:, :2])
        yield folder, "matching"


def array_samples(new):
    for panel, array in {
        "search": RANDOM.random((9, 5)),
        "label": np.zeros((4, 8, 8, 3), np.uint8),
        "shapes": RANDOM.random((3, 50, 3)),
    }.items():
        np.save(path := new("a.npy"), array)
        yield path, panel
        np.savez(path := new("a.npz"), array)
        yield path, panel
    np.savez(path := new("features.npz"), features=POINTS)
    yield from [(path, "search"), (path.parent, "search")]
    np.save((path := new("a.npy")), POINTS)
    np.save(path.with_name("b.npy"), POINTS)
    yield path.parent, "shapes"


def picture_and_shape_samples(new):
    for suffix in pictures.SUFFIXES:
        Image.new("RGB", (8, 8)).save(path := new(f"a{suffix}"), "PNG")
        yield from [(path, "label"), (path.parent, "label")]
    np.savez(path.with_name("features.npz"), features=POINTS)
    yield path.parent, "label"
    for suffix in set(meshes.SUFFIXES) - {".npy", ".npz"}:
        path = new(f"a{suffix}")
        if suffix in point_tables.SUFFIXES:
            np.savetxt(path, POINTS)
        elif suffix == ".pcd":
            header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 12\nHEIGHT 1\nPOINTS 12\nDATA ascii"
            np.savetxt(path, POINTS, header=header, comments="")
        elif suffix == ".gltf":
            path.write_bytes(export_gltf(trimesh.creation.box(), embed_buffers=True)["model.gltf"])
        else:
            trimesh.creation.box().export(path)
        yield from [(path, "shapes"), (path.parent, "shapes")]


def scan_samples(new):
    np.savez(path := new("scan.npz"), signal=SIGNAL, echo_times=TIMES, field_strength=1.5)
    yield from [(path, "dixon"), (path.parent, "dixon")]
    savemat(path := new("scan.mat"), {"imDataParams": {"images": SIGNAL, "TE": TIMES, "FieldStrength": 1.5}})
    yield from [(path, "dixon"), (path.parent, "dixon")]
    for suffix in (".nii", ".nii.gz"):
        nibabel.save(nibabel.Nifti1Image(abs(SIGNAL), np.eye(4)), path := new(f"scan{suffix}"))
        yield from [(path, "dixon"), (path.parent, "dixon")]


def own_samples(new):
    for panel in PANELS:
        save_preset(path := new("preset.json"), panel, parameters_of(panel).checked({}))
        yield path, panel
    with Session.start(LabelParameters(), path := new("session.jsonl")) as session:
        session.answer("skip", None, 1.0)
    yield path, "label"


def drop(window, path):
    dragged = QMimeData()
    dragged.setUrls([QUrl.fromLocalFile(path)])
    how = Qt.DropAction.CopyAction, dragged, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPoint(400, 300), *how))


@pytest.mark.parametrize(
    "samples", [table_samples, array_samples, picture_and_shape_samples, scan_samples, own_samples]
)
def test_each_kind_asks_for_its_panel(user, tmp_path_factory, monkeypatch, samples):
    asked = []
    monkeypatch.setattr(user.window, "show_panel", lambda panel, *_: asked.append(panel))
    for path, panel in samples(lambda name: tmp_path_factory.mktemp("dropped") / name):
        drop(user.window, path)
        user.wait(lambda: asked)
        assert (asked.pop(), user.window.banner.error.text()) == (panel, ""), path


def test_a_folder_with_only_features_is_searched(user, tmp_path):
    np.savez(tmp_path / "features.npz", features=POINTS)
    drop(user.window, tmp_path)
    user.wait(lambda: user.page and user.page.frame)
    assert (user.page.name, len(user.page.frame.run.items)) == ("search", 12)


def test_a_lesson_plays(user):
    drop(user.window, min((RESOURCES / "lessons").glob("*.toml")))
    user.wait(lambda: user.window.lessons.player and user.page)
    assert user.page.name == user.window.lessons.player.lesson.steps[0].panel
