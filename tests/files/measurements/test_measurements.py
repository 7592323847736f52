import csv
import math

import numpy as np
import pytest

from picasso_gui import InputError, load_differences
from picasso_gui.cli import main
from picasso_gui.files.measurements import holds_measurements


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return save


def edges(table):
    return [(table.names[i], table.names[j], y) for i, j, y in zip(table.i, table.j, table.y, strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n1,70,4\n70,0,-1\n",
        "0 1 2\n1 70 4\n70 0 4\n",
        "0.000e+00 1.000e+00 2.000e+00\n1.000e+00 7.000e+01 4.000e+00\n7.000e+01 0.000e+00 4.000e+00\n",
        "My survey\n\nDifference;J;I\n2;1;0\n4;70;1\n\n4;0;70\n",
        ",source,target,offset\n0,0,1,2\n1,1,70,4\n2,70,0,4\n",
        ",0,1,2\n0,0,1,2\n1,1,70,4\n2,70,0,4\n",
        "left,right,gap\n0,1,2\n1,70,4\n70,0,4\n",
        "x_i - x_j,node_i,node_j,note\n2,0,1,ok\n4,1,70,\n4,70,0,hm\n",
    ],
)
def test_every_spelling_gives_the_same_measurements(saved, text):
    table = load_differences(saved(text), m=5)
    assert edges(table) == [("0", "1", 2), ("1", "70", 4), ("70", "0", 4)]
    assert table.weights is None


def test_names_stay_as_written_and_weights_are_read(saved):
    table = load_differences(saved("a,007,1,2\n007,7,2,0.5\nb,a,0,0\na,a,0,1\n7,b,1,1\n"), m=3)
    assert edges(table) == [("a", "007", 1), ("007", "7", 2), ("7", "b", 1)]
    assert table.weights.tolist() == [2, 0.5, 1] and table.rows.tolist() == [1, 2, 5]
    assert table.notes[1:] == (
        "Rows that compare a node with itself are left out: row 4.",
        "Rows that weigh 0 are left out: row 3.",
    )


def test_angles_take_their_unit_from_the_header_or_the_caller(saved):
    assert load_differences(saved("from;to;Angle (°)\na;b;-90,2\nb;c;10,4\n")).y.tolist() == [270, 10]
    radians = saved(f"a,b,{math.pi / 2}\nb,c,6.2832\n")
    assert load_differences(radians, 8, "radians").y.tolist() == [2, 0]
    assert load_differences(saved("i,j,y mod 7\na,b,1\nb,c,2\n")).m == 7


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("a,b,1.5\nb,c,2.5\n", {}, "degrees or radians"),
        ("a,b,1\nb,c,2\n", {}, "number of states"),
        ("a,b,1\nb,c,5\n", {"m": 5}, "Row 2 has 5"),
        ("a,b,1\nb,c,2\nc,a,1.5\n", {"m": 5}, "Row 3 has 1.5"),
        ("a,b,1\nb,c,90\n", {"unit": "radians"}, "Row 2 has 90"),
        ("i,j,y\na,a,0\n", {"m": 5}, "Row 2 compares “a” with itself"),
        ("i,j,y\na,b,0\n,b,1\n", {"m": 5}, "Row 3, column 1"),
        ("a,b,1,1\nb,c,2,-1\n", {"m": 5}, "Row 2 has -1 as its weight"),
        ("1,2,0\n2,NaN,1\n3,1,1\n", {"m": 5}, "Row 2 has “NaN” for a node"),
        ("i,j,sign\n1,2,1\n2,3,-1\n", {"m": 5}, "Set m to 2"),
        ("i,j,y\n1,2,yes\n2,3,no\n", {"m": 2}, "“same” or “opposite”"),
        ("a,b,TRUE\nb,c,FALSE\n", {"m": 2}, "“same” or “opposite”"),
        ("1,2\n2,3\n", {"m": 5}, "two nodes"),
        ("p,q,r,s\n1,2,3,4\n2,3,4,1\n", {"m": 5}, "Head the columns"),
    ],
)
def test_faults_are_named(saved, text, options, words):
    with pytest.raises(InputError, match=words):
        load_differences(saved(text), **options)


def test_measurements_are_told_from_features(saved):
    for text in ("i,j,y\n0,1,2\n", "0,1,2\n1,2,0\n", "cam,other,angle\na,b,1.5\nb,c,2\n"):
        assert holds_measurements(saved(text)), text
    points = "\n".join(",".join(map(str, row)) for row in np.random.default_rng(0).random((9, 3)))
    for text in (
        points,
        "x,y,z\n0,1,2\n1,2,0\n",
        "name,group,size\na,b,1\nb,c,2\n",
        "pear,fruit,1\nleek,veg,2\n",
        "",
    ):
        assert not holds_measurements(saved(text)), text


def two_groups(seed):
    random = np.random.default_rng(seed)
    return random.permutation(np.arange(12) % 2), *np.triu_indices(12, 1)


def as_text(heading, i, j, cells):
    return "\n".join([f"i,j,{heading}", *(f"{a},{b},{cell}" for a, b, cell in zip(i, j, cells, strict=True))])


@pytest.mark.parametrize("m", [None, 2])
@pytest.mark.parametrize(
    ("heading", "same", "opposite"),
    [
        ("y", "+1", "-1"),
        ("value", "1.0", "−1.0"),
        ("sign", "1", "-1"),
        ("same", "1", "0"),
        ("isSame", "TRUE", "FALSE"),
        ("not same", "no", "yes"),
        ("flipped", "False", "True"),
        ("flipped", "-1", "1"),
        ("opposite", "0", "1"),
        ("relation", "same", "Different"),
        ("sign", "+", "-"),
        ("y mod 2", "0", "-1"),
    ],
)
def test_every_coding_of_two_states(saved, heading, same, opposite, m):
    states, i, j = two_groups(0)
    truth = (states[i] - states[j]) % 2
    path = saved(as_text(heading, i, j, np.where(truth, opposite, same)))
    table = load_differences(path, m)
    assert (table.m, table.y.tolist()) == (2, truth.tolist())
    assert holds_measurements(path, by_shape=False)


@pytest.mark.parametrize("header", ["", "from;to;relation\n", "from;to;same\n"])
def test_a_table_of_words_alone(saved, header):
    path = saved(f"{header}a;b;same\nb;c;opposite\nc;a;Opposite\n")
    assert edges(load_differences(path)) == [("a", "b", 0), ("b", "c", 1), ("c", "a", 1)]
    assert holds_measurements(path)


@pytest.mark.parametrize("seed", range(5))
def test_signs_with_zeros_are_told_from_differences(saved, seed):
    states, i, j = two_groups(seed)
    differences = states[i] - states[j]
    assert load_differences(saved(as_text("y", i, j, differences)), 2).y.tolist() == list(differences % 2)
    signs = 1 - 2 * (differences % 2)
    signs[:3] = 0
    with pytest.raises(InputError, match="could be signs"):
        load_differences(saved(as_text("y", i, j, signs)), 2)
    table = load_differences(saved(as_text("sign", i, j, signs)))
    assert table.y.tolist() == list(differences[3:] % 2)
    assert "Rows that have the sign 0 are left out: rows 2–4." in table.notes


def test_a_sign_that_disagrees_is_exported_as_a_sign(saved, tmp_path):
    states, i, j = two_groups(0)
    signs = np.where(states[i] == states[j], 1, -1)
    signs[5] *= -1
    assert (
        main(["run", "ppm", "--data", str(saved(as_text("y", i, j, signs))), "--out", str(tmp_path / "out")])
        == 0
    )
    (row,) = csv.DictReader((tmp_path / "out/disagreeing.csv").read_text("utf-8-sig").splitlines())
    assert (int(row["measured"]), int(row["fitted"])) == (signs[5], -signs[5])


@pytest.mark.parametrize(
    ("text", "options", "note"),
    [
        ("a,b,3\nb,c,-1\n", {"m": 5}, "−1 is 4: row 2."),
        ("a,b,1\nb,c,-1\n", {"m": 5}, "If they are signs"),
        ("a,b,3.1\nb,c,-1.2\n", {"unit": "degrees"}, "If they are radians"),
        ("i,j,y mod 7\na,b,3\nb,c,1\n", {"m": 5}, "gives m as 7, but 5"),
        ("i,j,rad\na,b,30\nb,c,1\n", {"unit": "degrees"}, "the unit as radians"),
        (",i,j,y\n0,a,b,3\n1,b,c,1\n", {"m": 5}, "Not used: column 1."),
        ("a,b,3,2\nb,c,1,1\n", {"m": 5}, "weighted by “column 4”"),
    ],
)
def test_guesses_are_noted(saved, text, options, note):
    assert note in " ".join(load_differences(saved(text), **options).notes)


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("names", [range(5), range(1, 6), range(20, 25), "abcde"])
@pytest.mark.parametrize("weight", [(), (0.5,)])
@pytest.mark.parametrize("numbered", ["columns", "rows"])
def test_the_numbers_that_pandas_adds_are_no_measurements(saved, names, weight, numbered):
    truth = [(str(names[i]), str(names[j]), (i - j) % 7) for i in range(5) for j in range(i + 1, 5)]
    rows = [(*edge, *weight) for edge in truth]
    rows = [range(len(rows[0])), *rows] if numbered == "columns" else [(k, *r) for k, r in enumerate(rows)]
    table = load_differences(saved(lines(rows)), m=7)
    assert (edges(table), table.weights is None) == (truth, not weight)
    assert ("the header" if numbered == "columns" else "Not used: column 1") in " ".join(table.notes)


@pytest.mark.parametrize(
    "rows",
    [
        [(0, 1, 2), (1, 2, 3), (2, 3, 4)],
        [(0, 1, 2), (0, 2, 3), (1, 2, 1)],
        [(0, 1, 2, 3), (1, 2, 3, 1), (2, 3, 4, 1)],
        [(0, 1, 4, 1), (1, 2, 1, 2), (2, 3, 1, 1), (3, 0, 1, 1)],
        [(1, 0, 4, 1), (2, 0, 1, 2), (3, 0, 2, 1)],
    ],
)
def test_edges_that_look_like_those_numbers_are_kept(saved, rows):
    table = load_differences(saved(lines(rows)), m=7)
    assert edges(table) == [(str(i), str(j), y) for i, j, y, *_ in rows]
    assert ("as a measurement" in " ".join(table.notes)) == (rows[0][:3] == (0, 1, 2))


def test_a_counter_that_could_be_a_node_is_refused_until_it_has_a_role(saved):
    path = saved("0,1,2,3\n1,3,2,1\n2,4,1,1\n3,2,4,1\n")
    with pytest.raises(InputError, match="could number the rows"):
        load_differences(path, m=5)
    assert edges(load_differences(path, m=5, columns="2=i, 3=j, 4=difference"))[0] == ("1", "2", 3)


@pytest.mark.parametrize(("more", "cells"), [("", ""), ("Type,", "Undirected,"), ("Type,Id,", "Directed,7,")])
def test_weights_that_are_signs(saved, more, cells):
    path = saved(f"Source,Target,{more}Weight\na,b,{cells}1.0\nb,c,{cells}-1.0\n")
    assert edges(load_differences(path)) == [("a", "b", 0), ("b", "c", 1)]
    assert holds_measurements(path)
    with pytest.raises(InputError):
        load_differences(saved(f"Source,Target,{more}Weight\na,b,{cells}1\nb,c,{cells}1\n"))


def test_an_exact_heading_wins(saved):
    table = load_differences(saved("i,j,offset_err,offset\na,b,1,3\nb,c,1,4\n"), m=5)
    assert (table.y.tolist(), table.notes[-1]) == ([3, 4], "Not used: column 3 (“offset_err”).")
