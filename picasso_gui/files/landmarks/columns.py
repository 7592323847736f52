"""What the columns of a table of landmarks hold, going by their headings and else by their cells."""

import re
from collections.abc import Sequence

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError
from picasso_gui.files.collections.features import vector_length
from picasso_gui.files.landmarks.frames import MIN_POINTS
from picasso_gui.files.reading import paced
from picasso_gui.files.tables import Column, Table
from picasso_gui.files.tables.cells import TextRow, is_vector
from picasso_gui.files.tables.layout import cell_at
from picasso_gui.files.tables.roles import UNUSED, Roles, says, words

_AXES = (
    ("x", "y"),
    ("col cols column columns", "row rows"),
    ("horizontal", "vertical"),
    ("left", "top"),
    ("u", "v"),
    ("c", "r"),
)
"""The words for x and for y, the surest first."""
_LABELS = {
    "frame": "frame image img picture photo view file filename specimen slice",
    "landmark": "landmark keypoint track truth bodypart",
    "id": "id point label name",
    "series": "video movie clip sequence seq camera cam trial session folder path time t timepoint",
}
_VISIBILITIES = {
    "visibility": "visibility visible vis v present valid detected found",
    "absence": "absent missing invisible outside",
    "likelihood": "likelihood",
    "confidence": "confidence conf score",
}
_FILLERS = {"px", "pixel", "pixels", "mm", "cm", "is", "flag", "coord", "coordinate", "pos", "position"}
_ARRAY_AXIS = re.compile(r"(axis|centroid|weighted_centroid|centroid_weighted)[-_ ]?(\d)")
_PICTURE = re.compile(r"\.(png|jpe?g|tiff?|bmp)\b", re.IGNORECASE)
_SIZES = "width height size w h"
_LISTS = "keypoints landmarks kps kpts"
_NUMBERED = re.compile(r"(\w|pt|point|kp|kpt|keypoint|lm|lmk|landmark|marker|joint|node|vertex|corner)?s?\d+")
"""The name of a point in a series. Names such as tail1 and tail2 may well stand beside a nose."""
_NO_POINT = re.compile(
    r"\b(bbox|roi|gaze)|\b(box|size|scale|spacing|resolution|angle|rotation|velocity|error|err|std)\d*$"
)


def label_kind(heading: str) -> str:
    """A cell such as “img1.png” is the name of a frame, and no heading."""
    is_name = re.search(r"\d", heading) or _PICTURE.search(heading)
    return "" if is_name or says(heading, _SIZES) else _kind(heading, _LABELS)


def is_label(heading: str) -> bool:
    return label_kind(heading) not in ("", "series") and not says(heading, "x y")


def visibility_kind(heading: str) -> str:
    return _kind(heading, _VISIBILITIES)


def _kind(heading: str, kinds: dict[str, str]) -> str:
    return next((kind for kind, known in kinds.items() if says(heading, known)), "")


def point_name(heading: str, role: str) -> str:
    """The heading without the word for its role: “nose” for nose_x, and “3” for y3."""
    parts = [word for word in words(heading) if word not in _FILLERS]
    known = _VISIBILITIES.values() if role == "visibility" else [pair[role == "y"] for pair in _AXES]
    for names in known:
        if places := [k for k, word in enumerate(parts) if word in names.split()]:
            del parts[places[-1]]
            break
    return re.sub(r"(?<=\D) (?=\d)", "", " ".join(parts))


def heading_roles(headings: Sequence[str]) -> Roles:
    """Beside the roles there is “series”, which may be part of the frame. Unknown headings give “”."""
    xs, ys, leading = _coordinates(headings)
    roles = [label_kind(heading) for heading in headings]
    names = {point_name(headings[k], "x") for k in xs}
    if len(xs) < 2:
        names |= {"", "landmark", "keypoint", "point", "kp"}
    for k, heading in enumerate(headings):
        if xs and visibility_kind(heading):
            roles[k] = "visibility" if point_name(heading, "visibility") in names else ""
    for role, places in (("x", xs), ("y", ys), ("frame", leading)):
        for place in places:
            roles[place] = role
    return roles


def _coordinates(headings: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
    """The places of x, of y, and of any axes before those in an array."""
    for pair in _AXES:
        xs, ys = ([k for k, heading in enumerate(headings) if says(heading, known)] for known in pair)
        if xs and ys and not set(xs) & set(ys):
            return *_one_point_or_many(headings, xs, ys), []
        if pair == _AXES[0] and (found := _array_axes(headings) or _letter_pairs(headings)):
            return found
    return [], [], []


def _array_axes(headings: Sequence[str]) -> tuple[list[int], list[int], list[int]] | None:
    """napari and scikit-image number the axes as an array's: the last is x, and the one before it y."""
    found = {
        k: match for k, heading in enumerate(headings) if (match := _ARRAY_AXIS.fullmatch(heading.lower()))
    }
    stem = next((match[1] for match in found.values()), "")
    places = sorted((k for k in found if found[k][1] == stem), key=lambda k: found[k][2])
    is_array = len(places) > 1 and found[places[0]][2] == "0"
    return (places[-1:], places[-2:-1], places[:-2]) if is_array else None


def _letter_pairs(headings: Sequence[str]) -> tuple[list[int], list[int], list[int]] | None:
    """Headings such as cx and cy, which differ in that letter alone."""
    place_of = {heading.lower(): k for k, heading in enumerate(headings)}
    pairs = [
        (k, place_of[partner])
        for heading, k in place_of.items()
        for letter in re.finditer("x", heading)
        if (partner := f"{heading[: letter.start()]}y{heading[letter.end() :]}") in place_of
    ]
    xs, ys = [x for x, _ in pairs], [y for _, y in pairs]
    return (*_one_point_or_many(headings, xs, ys), []) if pairs else None


def _one_point_or_many(headings: Sequence[str], xs: list[int], ys: list[int]) -> tuple[list[int], list[int]]:
    """Beside a numbered series, or else a plain x and y, other columns are no further points.

    pandas's x.1 and y.1 are. Boxes, sizes and angles count only where there is nothing else.
    """
    named = [
        {k: point_name(re.sub(r"\.\d+$", "", headings[k]), role) for k in places}
        for role, places in (("x", xs), ("y", ys))
    ]
    # The first of a name wins, as OpenFace follows x_0 in pixels with X_0 in space.
    series = [
        sorted({name: k for k, name in reversed(own.items()) if _NUMBERED.fullmatch(name)}.values())
        for own in named
    ]
    plain = [[k for k, name in own.items() if not name] for own in named]
    points = [[k for k, name in own.items() if not _NO_POINT.search(name)] for own in named]
    if all(series) and max(map(len, series)) >= MIN_POINTS:
        return series[0], series[1]
    if len(plain[0]) == len(plain[1]) == 1:
        return plain[0], plain[1]
    return (points[0], points[1]) if all(points) else (xs, ys)


def name_landmarks(headings: Sequence[str], head: list[TextRow]) -> bool:
    """Whether a table that starts so holds the points of many frames in a plane, and hardly anything else."""
    roles, said = heading_roles(headings), set(words(" ".join(headings)))
    points = min(roles.count("x"), roles.count("y"))
    if any(says(name, _LISTS) and is_vector(cell_at(head[-1], k)) for k, name in enumerate(headings)):
        return True
    unknown = [heading for heading, role in zip(headings, roles, strict=True) if heading and not role]
    if points >= MIN_POINTS:
        unknown = [heading for heading in unknown if not _is_measure(heading)]
    if "z" in said or len(unknown) > max(2, points - 2):
        return False
    if points >= MIN_POINTS:
        return True
    if not points or not ("frame" in roles or {"series", "landmark"} <= set(roles)):
        return False
    # Headings such as file, row and col also suit a list of pictures, in which no file repeats.
    places = [k for k, role in enumerate(roles) if role in ("frame", "series")]
    frames = {tuple(cell_at(row, k) for k in places) for row in head}
    return "x" in said or 2 * len(frames) <= len(head)


def suggest_roles(table: Table, *, has_frames: bool = True) -> Roles:
    """Unless it surely `has_frames`, a table with no heading for them is one frame."""
    columns = table.columns
    roles = heading_roles([column.heading for column in columns])
    for k, column in enumerate(columns):
        # A column headed v may be a speed.
        if roles[k] == "visibility" and words(column.heading) == ("v",) and not _holds_flags(table, column):
            roles[k] = ""
        if "x" not in roles and says(column.heading, _LISTS) and vector_length(column):
            roles[k] = "keypoints"
        # ImageJ puts the picture's name under Label.
        if roles[k] == "id" and _PICTURE.search(table.text(column)[0]) and _fills_rows(table, column):
            roles[k] = "frame"
        if roles[k] == "frame" and not label_kind(column.heading) and not _is_discrete(table, column):
            raise InputError(
                f"The points are in 3D, as {column} holds fractions and so cannot number frames. "
                "Matching needs points in a plane."
            )
    if "keypoints" in roles or max(roles.count("x"), roles.count("y")) >= MIN_POINTS:
        _require_pairs(columns, roles)
        return _wide_roles(columns, roles)
    for role in ("x", "y"):
        if len(found := _with_role(columns, roles, role)) > 1:
            raise InputError(f"Both {found[0]} and {found[1]} could be {role}. Keep one of them.")
    for role in ("landmark", "id", "visibility"):
        for column in _with_role(columns, roles, role)[1:]:
            roles[columns.index(column)] = ""
    if "frame" not in roles and has_frames:
        roles[_frame_place(table, roles)] = "frame"
    if "x" not in roles:
        x, y = _unheaded_coordinates(table, roles)
        roles[x], roles[y] = "x", "y"
    if "frame" in roles:
        _separate_frames(table, roles)
    return [UNUSED if role in ("", "series") else role for role in roles]


def _with_role(columns: list[Column], roles: Roles, *wanted: str) -> list[Column]:
    return [column for column, role in zip(columns, roles, strict=True) if role in wanted]


def _holds_flags(table: Table, column: Column) -> bool:
    return not column.first_word and set(np.nan_to_num(table.numbers([column], missing=True)).flat) <= {
        0,
        1,
        2,
    }


def _is_measure(heading: str) -> bool:
    return says(heading, f"x y {_SIZES}")


def _require_pairs(columns: list[Column], roles: Roles) -> None:
    """Unless x and y share no name at all, and so are paired by their order."""
    named = {
        axis: {point_name(column.heading, axis): column for column in _with_role(columns, roles, axis)}
        for axis in "xy"
    }
    for axis, other in ("xy", "yx") if named["x"].keys() & named["y"].keys() else ():
        for name, column in named[axis].items():
            if name not in named[other]:
                raise InputError(
                    f"“{column.heading}” has no {other}{name * name.isdecimal()}. "
                    f"Add that column, or delete {column}."
                )


def _wide_roles(columns: list[Column], roles: Roles) -> Roles:
    """Each row is a frame, so any label may name it."""
    free = _with_role(columns, roles, "")
    naming = (
        _with_role(columns, roles, *_LABELS)
        or [column for column in free if not column.is_numeric]
        or [column for column in free if column is columns[0] and not _is_measure(column.heading)]
    )
    return [
        "frame" if column in naming else role if role in ("x", "y", "visibility", "keypoints") else UNUSED
        for column, role in zip(columns, roles, strict=True)
    ]


def _is_discrete(table: Table, column: Column) -> bool:
    return not column.is_numeric or not (column.first_non_number or (table.numbers([column]) % 1).any())


def _may_name_frames(table: Table, column: Column) -> bool:
    """A column of times need not be whole."""
    return _is_discrete(table, column) or bool(label_kind(column.heading) and not column.first_non_number)


def _fills_rows(table: Table, column: Column) -> bool:
    return MIN_POINTS * len(set(table.text(column))) <= len(table.rows)


def _frame_place(table: Table, roles: Roles) -> int:
    """With no heading to go by, the only column of names or whole numbers that each fill several rows."""
    found = [
        k
        for k, column in enumerate(table.columns)
        if roles[k] in ("", "series", "id")
        and not says(column.heading, _SIZES)
        and _may_name_frames(table, column)
        and _fills_rows(table, column)
    ]
    found = (
        [k for k in found if roles[k] == "series"][:1]
        or [k for k in found if not roles[k]]
        # The labels of points take turns, but those of frames come in runs.
        or [k for k in found if (np.diff(_codes(table, table.columns[k])) >= 0).all()]
    )
    if len(found) != 1 or len(table.columns) < 3:
        raise InputError(
            "No column is clearly the frame. Head the columns frame, x and y or, with a row for each "
            "frame, x1, y1, x2, y2, …. Or open a folder with a file for each frame."
        )
    return found[0]


def _unheaded_coordinates(table: Table, roles: Roles) -> list[int]:
    free = [k for k, column in enumerate(table.columns) if column.is_numeric and roles[k] in ("", "series")]
    first = table.columns[free[0]] if len(free) == 3 else None
    if first and not first.first_non_number and counts_rows(table.text(first)):
        del free[0]
    if len(free) != 2:
        raise InputError(f"Two columns of coordinates are needed, not {len(free)}. Head them x and y.")
    return free


def counts_rows(cells: list[str]) -> bool:
    return cells[0].isdecimal() and cells == [str(int(cells[0]) + k) for k in range(len(cells))]


def _separate_frames(table: Table, roles: Roles) -> None:
    """Give the role to each column that tells frames apart, as a file's name does where numbers restart."""
    columns = table.columns
    headed = _with_role(columns, roles, "frame")
    if len(_with_role(columns, roles, "frame", "series", "")) == 1:
        return
    labels = _with_role(columns, roles, "landmark") or _with_role(columns, roles, "id")
    ids = _codes(table, labels[0]) if labels else None
    first = frames = _codes(table, headed[0])
    for k in sorted(range(len(columns)), key=lambda k: not roles[k]):
        if columns[k] is headed[0] or roles[k] not in ("frame", "series", ""):
            continue
        if not _may_name_frames(table, columns[k]):
            roles[k] = ""
            continue
        own = _codes(table, columns[k])
        parts = _joined(frames, own)
        splits = parts.max() > frames.max() and np.median(np.bincount(parts)) >= MIN_POINTS
        if roles[k]:
            is_frame = splits or (roles[k] == "frame" and parts.max() == frames.max())
        elif ids is not None:
            is_frame = splits and not _are_distinct(frames, ids) and _are_distinct(parts, ids)
        else:  # The name of a series changes only where the frame does.
            is_frame = splits and not (np.diff(own) != 0)[np.diff(first) == 0].any()
        roles[k], frames = ("frame", parts) if is_frame else ("", frames)


def _codes(table: Table, column: Column) -> Ints:
    """Equal cells get equal numbers, from 0 with no gaps."""
    numbers: dict[str, int] = {}
    cells = paced("Sorting landmarks", table.text(column))
    return np.array([numbers.setdefault(cell, len(numbers)) for cell in cells])


def _joined(first: Ints, second: Ints) -> Ints:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _are_distinct(frames: Ints, ids: Ints) -> bool:
    """Whether no frame has a landmark twice."""
    return bool(_joined(frames, ids).max() + 1 == len(ids))
