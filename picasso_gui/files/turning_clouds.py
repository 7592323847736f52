"""The content of a table or NumPy file of points, with the points and their normals turned."""

import codecs
import csv
import io
import math
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.files.arrays import StoredArray, open_arrays
from picasso_gui.files.mesh_arrays import NORMALS
from picasso_gui.files.mesh_tables import are_normals, coordinate_columns, normal_columns
from picasso_gui.files.meshes import ArrayShape
from picasso_gui.files.reading import paced
from picasso_gui.files.tables import read_table
from picasso_gui.files.tables.cells import open_rows
from picasso_gui.files.turning import ACTIVITY, turn_in_place

Turns = Sequence[tuple[ArrayShape, Floats]]


def turned_table(path: Path, rotation: Floats) -> bytes:
    """A point or normal with a missing value stays as it is."""
    table = read_table(path)
    coordinates = coordinate_columns(table)
    columns = coordinates + normal_columns(table, coordinates)
    values = np.array(table.numbers(columns, missing=True))
    turn_in_place(values, rotation)
    content, done, last = io.BytesIO(), 0, 0
    with open_rows(path) as source, io.TextIOWrapper(content, "utf-8", newline="") as text:
        writer = csv.writer(text, delimiter=source.separator, lineterminator="\n")
        for number, cells in paced(ACTIVITY, source.rows):
            text.write("\n" * (number - last - 1))  # An empty row is what sets a title apart from a header.
            last = number
            if done < len(values) and number == table.rows[done]:
                if len(cells) > 1:  # A lone cell counts the points of a scan.
                    cells.extend([""] * (table.columns[-1].position + 1 - len(cells)))
                for column, value in zip(columns, values[done].tolist(), strict=True):
                    if not math.isnan(value):
                        cells[column.position] = repr(value).replace(".", table.decimal_mark)
                done += 1
            writer.writerow(cells)
        text.flush()
        copy = content.getvalue()
    # Excel takes a CSV for UTF-8 only if it starts with a byte order mark.
    return codecs.BOM_UTF8 + copy if path.suffix.lower() == ".csv" and not copy.isascii() else copy


def turned_arrays(path: Path, turns: Turns) -> bytes:
    """Clouds that are not among `turns` stay as they are. Other arrays are copied without being parsed."""
    with open_arrays(path) as stored:
        changed = dict(_changed(stored, turns))
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        if not is_archive:
            return _turned(*changed[stored[0].name]).getvalue()
        content = io.BytesIO()
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(content, "w") as new:
            for member in paced(ACTIVITY, old.infolist()):
                entry = zipfile.ZipInfo(member.filename, member.date_time)
                entry.compress_type = member.compress_type
                change = changed.get(member.filename.removesuffix(".npy"))
                array = _turned(*change) if change else old.open(member)
                with array, new.open(entry, "w", force_zip64=True) as copy:
                    copy.writelines(paced(ACTIVITY, iter(partial(array.read, 2**19), b"")))
    return content.getvalue()


def _changed(stored: list[StoredArray], turns: Turns) -> Iterator[tuple[str, tuple[StoredArray, Turns]]]:
    """Each array that turns, by name, with its turns. Normals turn with the points that they match."""
    by_name = {array.name: array for array in stored}
    by_key: dict[str, list[tuple[ArrayShape, Floats]]] = {}
    for turn in turns:
        by_key.setdefault(turn[0].key, []).append(turn)
    for key, own in by_key.items():
        yield key, (by_name[key], own)
        for array in stored if len(by_key) == 1 else []:
            if NORMALS.fullmatch(array.name) and array.shape == by_name[key].shape:
                yield array.name, (array, own)


def _turned(stored: StoredArray, turns: Turns) -> io.BytesIO:
    array = stored.read()
    if array.dtype.kind != "f" or array.dtype.itemsize < 4:
        array = array.astype(float)
    for shape, rotation in turns:
        cloud = array.squeeze()[shape.index]
        turn_in_place(cloud if are_normals(cloud[:, 3:]) else cloud[:, :3], rotation)
    content = io.BytesIO()
    np.save(content, array)
    content.seek(0)
    return content
