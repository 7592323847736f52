"""Tables of features as people save them give the features that were meant, and say what else they did."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from picasso_gui import Collection, InputError, load_collection
from picasso_gui.cli import main
from picasso_gui.files.tables import read_table

RNG = np.random.default_rng(3)
VALUES = RNG.normal(size=(24, 4)).round(3)
NAMES = [f"w{k}" for k in range(len(VALUES))]
FRAME = pd.DataFrame(VALUES, columns=list("abcd"))


@pytest.fixture
def loaded(tmp_path):
    def load(content, name="items.csv", **options):
        path = tmp_path / name
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        elif name.endswith(".parquet"):
            content.to_parquet(path)
        elif name.endswith(".xlsx"):
            content.to_excel(path, engine="openpyxl", index=False)
        else:
            content.to_csv(path, index=False, **options)
        return load_collection(path)

    return load


def lines(names, separator=" "):
    return "".join(
        separator.join(map(str, [name, *row])) + "\n" for name, row in zip(names, VALUES, strict=True)
    )


def said(items):
    return " ".join(items.notes)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_a_clean_table_has_no_notes(loaded, name):
    items = loaded(FRAME.assign(name=NAMES, group=["x", "y"] * 12), name)
    assert (items.features.tolist(), items.names, items.notes) == (VALUES.tolist(), NAMES, ())
    assert items.groups.tolist() == ["x", "y"] * 12


@pytest.mark.parametrize(
    ("heading", "place", "counts"),
    [
        ("Lfd", 0, np.arange(1, 25)),
        ("#", 0, np.arange(24)),
        ("specimen", 4, RNG.permutation(24) + 500),
        ("record", 0, np.sort(RNG.choice(5000, 24, replace=False))),
        ("seconds", 2, np.arange(24) * 10),
        ("Trial no.", 1, np.arange(24) % 8),
    ],
)
def test_a_counting_column_is_no_feature(loaded, heading, place, counts):
    frame = FRAME.copy()
    frame.insert(place, heading, counts)
    items = loaded(frame)
    assert np.array_equal(items.features, VALUES)
    assert f"column {place + 1} (“{heading}”)" in said(items)


def test_measured_whole_numbers_stay_features(loaded):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        values = rng.integers(rng.choice([5, 100, 10_000], 4), size=(rng.integers(8, 200), 4))
        assert np.array_equal(loaded(pd.DataFrame(values, columns=list("abcd"))).features, values)
    ranks = np.array([RNG.permutation(24) for _ in "ab"]).T
    assert np.array_equal(loaded(pd.DataFrame(ranks, columns=list("ab"))).features, ranks)


@pytest.mark.parametrize(
    "written",
    [
        lambda row: str(row.tolist()),
        lambda row: str(list(row)),
        lambda row: np.array2string(row, max_line_width=16),
        lambda row: repr(row.astype(np.float32)),
        lambda row: f"tensor({row.tolist()}, device='cuda:0')",
        lambda row: str([row.tolist()]),
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: " ".join(map(str, row)),
    ],
)
@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize("has_stars", [True, False])
def test_a_vector_in_one_cell_is_the_features(loaded, written, separator, has_stars):
    frame = pd.DataFrame({"text": NAMES, "embedding": list(map(written, VALUES))})
    items = loaded(frame.assign(stars=np.arange(24) % 5) if has_stars else frame, sep=separator)
    assert np.allclose(items.features, VALUES)
    assert items.names == NAMES
    assert ("“stars”" in said(items)) == has_stars


@pytest.mark.parametrize(
    ("cell", "message"),
    [("[1.5, 2.5, 3.5]", "Row 7.* 3 numbers, not 4"), ("[1.5 2.5 ... 3.5]", "shortened"), ("", "0 numbers")],
)
def test_a_damaged_vector_is_named(loaded, cell, message):
    cells = [str(row.tolist()) for row in VALUES]
    cells[5] = cell
    with pytest.raises(InputError, match=message):
        loaded(pd.DataFrame({"name": NAMES, "embedding": cells}))


def test_parquet_keeps_lists_and_leaves_out_the_index_and_nested_data(loaded):
    frame = pd.DataFrame({"id": np.arange(24), "vector": list(VALUES), "photo": [{"bytes": b"\xff"}] * 24})
    items = loaded(frame.set_axis(RNG.choice(10**6, 24)), "t.parquet")
    assert np.array_equal(items.features, VALUES)
    assert items.names == list(map(str, range(24)))
    assert "“photo”" in said(items)
    with pytest.raises(InputError, match=r"Row 4, column 1 .* is empty"):
        loaded(FRAME.replace(VALUES[2, 0], None), "t.parquet")


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet", None])
def test_true_and_false_are_one_and_zero(loaded, name):
    frame = FRAME.assign(striped=VALUES[:, 0] > 0)
    items = loaded(frame, name) if name else Collection(frame)
    assert np.array_equal(items.features, np.c_[VALUES, VALUES[:, 0] > 0])


def test_a_table_of_only_true_and_false(loaded):
    items = loaded("name;flies;swims\nowl;WAHR;FALSCH\neel;FALSCH;WAHR\n")
    assert items.features.tolist() == [[1, 0], [0, 1]]
    assert "column 2 (“flies”), column 3 (“swims”)" in said(items)


@pytest.mark.parametrize("separator", " \t")
@pytest.mark.parametrize("seed", range(10))
def test_quotation_marks_that_quote_nothing_are_words(loaded, separator, seed):
    rng, names = np.random.default_rng(seed), list(NAMES)
    for place in rng.choice(24, 5, replace=False):
        names[place] = str(rng.choice(['"', '12"', '"so', '"a"b', "it's", "#"]))
    items = loaded(lines(names, separator), "words.vec")
    assert (items.features.tolist(), items.names) == (VALUES.tolist(), names)


@pytest.mark.parametrize("separator", ",\t ")
def test_quoted_text_may_hold_line_breaks(loaded, separator):
    names = [f'Review {k}.\nA "fine", long\ntext' for k in range(24)]
    items = loaded(FRAME.assign(name=names), sep=separator, quoting=csv.QUOTE_NONNUMERIC)
    assert (items.features.tolist(), items.names) == (VALUES.tolist(), names)


def test_two_stray_quotation_marks_swallow_no_rows_of_a_csv(loaded):
    with pytest.raises(InputError, match="Row 2 has a stray quotation mark"):
        loaded(lines(["a", '"b', "c", 'd"', *NAMES[4:]], ","))


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("rows_before", [1, 9000])
def test_a_point_that_may_mark_thousands_is_not_guessed(loaded, separator, rows_before):
    text = "name;price;size\n" + "a;950;2\n" * rows_before + "b;1.200;3\nc;870;3\n"
    with pytest.raises(InputError, match=f"row {rows_before + 2}.*“1.200” could mark decimals or thousands"):
        loaded(text.replace(";", separator))


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n950;2,5\n1.200;1.000,25\n12.000.000;3\n",
        'a,b\n950,2.5\n"1,200","1,000.25"\n"12,000,000",3\n',
        "a;b\n950;2,5\n1\u202f200;1\u202f000,25\n12\u202f000\u202f000;3\n",
        "a;b\n950;2.5\n1'200;1'000.25\n12'000'000;3\n",
    ],
)
def test_thousands_separators_are_read_where_the_decimal_mark_is_clear(loaded, text):
    items = loaded(text)
    assert items.features.tolist() == [[950, 2.5], [1200, 1000.25], [12_000_000, 3]]
    assert "thousands separators" in said(items)


def test_a_line_of_sizes_tells_names_from_features(loaded):
    ids = list(map(str, RNG.choice(10**6, 24)))
    items = loaded("24 4\n" + lines(ids), "nodes.emb")
    assert (items.features.tolist(), items.names, items.notes) == (VALUES.tolist(), ids, (items.notes[0],))
    assert "count of 1,000 rows, but 24 follow" in said(loaded("1000 4\n" + lines(ids), "nodes.emb"))


def test_a_count_above_two_columns_must_be_right(loaded):
    rows = FRAME[["a", "b"]].to_csv(index=False, header=False, sep=" ")
    for sizes in ("24\n", "24 2\n"):
        assert np.array_equal(loaded(sizes + rows, "t.txt").features, VALUES[:, :2])
    with pytest.raises(InputError, match="Row 1"):
        loaded("31\n" + rows, "t.txt")


def test_rows_of_nan_above_the_first_number_are_data(tmp_path):
    (path := tmp_path / "scan.txt").write_text("nan -nan(ind) nan\n" * 5000 + "1 2.5 3\n")
    table = read_table(path)
    assert np.isnan(table.numbers(table.columns, missing=True)).sum(axis=1).tolist() == [3] * 5000 + [0]


def test_whatever_is_left_out_is_named_alike_in_python_and_on_standard_error(tmp_path, capsys):
    body = FRAME.assign(name=NAMES, remark="fine", spare="", species=["Cat", "cat", "cat", "Dog"] * 6)
    (path := tmp_path / "t.csv").write_text("Survey of 2024\n\n" + body.to_csv(index=False) + "# checked\n")
    items = load_collection(path)
    for part in ("Row 1 ", "Survey", "row 28", "“remark”", "“spare”", "“species”", "“Cat” as “cat”"):
        assert part in said(items)
    assert items.group_names == ["Dog", "cat"]
    assert main(["run", "search", "--data", str(path)]) == 0
    assert capsys.readouterr().err.splitlines() == [f"picasso-gui: note: {note}" for note in items.notes]


def test_a_workbook_names_other_sheets_and_formulas_with_no_value(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b", "sum"], *([*row[:2], "=A2+B2"] for row in VALUES.tolist())]:
        book.active.append(row)
    book.create_sheet("About").append(["Words only"])
    book.create_sheet("Old").sheet_state = "hidden"
    book.save(path := tmp_path / "t.xlsx")
    items = load_collection(path)
    assert np.array_equal(items.features, VALUES[:, :2])
    for part in ("“sum”", "formulas", "“About”", "“Old” (hidden)"):
        assert part in said(items)


def test_a_far_stray_cell_of_a_workbook_is_refused_without_filling_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="limit"):
        load_collection(path)


@pytest.mark.parametrize("shape", [(24, 1, 4), (1, 24, 4), (24, 4, 1, 1)])
def test_axes_of_length_one_do_not_matter(tmp_path, shape):
    np.save(tmp_path / "wide.npy", np.tile(VALUES.reshape(shape), [9 if n == 4 else 1 for n in shape]))
    assert load_collection(tmp_path / "wide.npy").features.shape == (24, 36)
    np.savez(
        path := tmp_path / "a.npz", x=VALUES.reshape(shape), names=np.reshape(NAMES, (1, 24, 1)), loss=[0.1]
    )
    items = load_collection(path)
    assert (items.features.tolist(), items.names) == (VALUES.tolist(), NAMES)
    assert items.notes == ("Arrays not used: “loss” (1,).",)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("shape", ["(224, 224, 3)"] * 24),
        ("ok", [True, None, False] * 8),
        ("label", np.arange(1, 25)),
        ("target", VALUES[:, 0] + 1),
    ],
)
def test_sizes_flags_with_gaps_and_labels_that_never_repeat_are_unused(loaded, heading, cells):
    items = loaded(FRAME[["a", "b"]].assign(**{heading: cells}))
    assert (items.features.tolist(), items.groups) == (VALUES[:, :2].tolist(), None)
    assert f"Not used: column 3 (“{heading}”)." in items.notes


def test_the_measurement_that_a_table_is_sorted_by_stays_a_feature(loaded):
    grams = np.sort(np.random.default_rng(0).choice(3000, 24, replace=False))
    assert np.array_equal(loaded(pd.DataFrame({"grams": grams, "a": VALUES[:, 0]})).features[:, 0], grams)


def test_text_that_is_saved_as_xls(loaded):
    assert np.array_equal(loaded(FRAME, "Results.xls", sep="\t").features, VALUES)
