import numpy as np
import pytest
from PIL import Image

from picasso_gui import InputError, load_collection
from picasso_gui.files.collections import open_catalogue
from picasso_gui.files.folders import natural_key

FEATURES = np.arange(8.0).reshape(4, 2) ** 2
NAMES, GROUPS = ["red ant", "bee", "big cat", "dog"], ["insect", "insect", "mammal", "mammal"]
ROWS = "".join(f"{name}\t{group}\n" for name, group in zip(NAMES, GROUPS, strict=True))


@pytest.fixture
def vectors(tmp_path):
    np.savetxt(tmp_path / "vectors.tsv", FEATURES, delimiter="\t")
    return tmp_path / "vectors.tsv"


def greys(folder, *names):
    """Picture k is all of grey level k."""
    for level, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (9, 9), level).save(folder / name)
    return folder


def levels(catalogue):
    return [catalogue.picture(item, 9)[0, 0, 0] for item in range(len(catalogue))]


@pytest.mark.parametrize(
    ("suffix", "text", "names", "groups"),
    [
        ("tsv", "Name\tLabel\n" + ROWS, NAMES, GROUPS),
        ("tsv", "word\tkind\n" + ROWS, NAMES, None),
        ("tsv", ROWS, NAMES, GROUPS),
        ("csv", "name,group,weight\n,a,1.5\n,a,2\n,b,3\n,b,4", None, list("aabb")),
        ("csv", "group,weight\na,1.5\na,2\nb,3\nb,4", None, list("aabb")),
        ("csv", "\ufeffMy animals\n\nNAME;Group\n" + ROWS.replace("\t", ";") + "\n\n", NAMES, GROUPS),
        ("tsv", "\n".join(NAMES), NAMES, None),
        ("txt", "label\n" + "\n".join(NAMES), NAMES, None),
        ("tsv", "a, b\nc, d\ne, f\ng, h", ["a, b", "c, d", "e, f", "g, h"], None),
        ("tsv", "10\n2\n2\n10\n", None, [10, 2, 2, 10]),
    ],
)
def test_metadata_tables(vectors, suffix, text, names, groups):
    (metadata := vectors.with_name(f"metadata.{suffix}")).write_text(text, encoding="utf-8")
    items = load_collection(vectors, metadata)
    assert np.array_equal(items.features, FEATURES)
    assert items.names == (names or [f"item {k}" for k in range(4)])
    assert (items.groups is None) if groups is None else (items.groups.tolist() == groups)


@pytest.mark.parametrize("text", ["a\nb\nc\n", "a\nb\nc\nd\ne\n", "name,group\na,x\nb,x\nc,y\n"])
def test_a_different_count_is_refused(vectors, text):
    (metadata := vectors.with_name("metadata.csv")).write_text(text)
    with pytest.raises(InputError, match=r"vectors.tsv has 4 items, but metadata.csv has [35]"):
        load_collection(vectors, metadata)


def test_pictures_are_matched_in_natural_order(vectors, tmp_path):
    folder = greys(tmp_path / "photos", "1.png", "2.png", "10.png", "11.png")
    assert levels(open_catalogue(vectors, folder)) == [0, 1, 2, 3]
    (folder / "2.png").write_bytes(b"damaged")
    catalogue = open_catalogue(vectors, folder)
    assert catalogue.picture(1, 9) is None
    assert catalogue.picture(2, 9)[0, 0, 0] == 2
    assert "2.png" in catalogue.notes[0]


def test_pictures_are_matched_by_name(tmp_path):
    np.savez(path := tmp_path / "items.npz", features=FEATURES, names=NAMES)
    folder = greys(
        tmp_path / "photos", "m/Dog.PNG", "i/bee.png", "m/spare.png", "i/red ant.png", "m/big cat.png"
    )
    catalogue = open_catalogue(path, folder)
    assert (catalogue.names, levels(catalogue), catalogue.groups.tolist()) == (
        NAMES,
        [3, 1, 4, 0],
        list("iimm"),
    )
    (folder / "i/bee.png").unlink()
    with pytest.raises(InputError, match=r"1 of the 4 names in items.npz, such as “bee”"):
        open_catalogue(path, folder)


def test_a_table_groups_a_folder(tmp_path):
    folder = greys(tmp_path / "photos", "a.png", "b.png", "c.png")
    (tmp_path / "labels.csv").write_text("file,class\nphotos\\c.png,x\nphotos\\a.png,y\nphotos\\b.png,x\n")
    assert open_catalogue(folder, tmp_path / "labels.csv").groups.tolist() == ["y", "x", "x"]


def test_keys_of_bare_features_are_distinct_and_survive_new_rows(tmp_path):
    np.save(tmp_path / "old.npy", FEATURES[[1, 2, 2]])
    np.save(tmp_path / "new.npy", FEATURES[[0, 1, 2, 2]])
    old, new = (open_catalogue(tmp_path / name) for name in ("old.npy", "new.npy"))
    assert new.keys[1:] == old.keys
    assert len(set(new.keys)) == 4
    assert not new.has_pictures


def test_real_pairs(data):
    shoes = open_catalogue(data / "shoes/features.npy", data / "shoes/images")
    assert shoes.names == [f"{k}.jpg" for k in range(85)]
    cifar = open_catalogue(data / "cifar10/features.npz", data / "cifar10/images.npz")
    with np.load(data / "cifar10/images.npz") as stored:
        assert np.array_equal(cifar.picture(4321, 100), stored["images"][4321])


@pytest.mark.parametrize(
    ("first", "second"),
    [("vectors.tsv", "metadata.tsv"), ("VECS.TSV", "Meta.tsv"), ("zoo_tensor.tsv", "zoo_metadata.tsv")],
)
@pytest.mark.parametrize("text", ["Name\tLabel\n" + ROWS, ROWS, "\n".join(NAMES)])
def test_projector_vectors_find_their_metadata(vectors, first, second, text):
    vectors = vectors.rename(vectors.with_name(first))
    vectors.with_name(second).write_text(text)
    items = load_collection(vectors)
    assert np.array_equal(items.features, FEATURES)
    assert items.names == open_catalogue(vectors).names == NAMES
    assert "\t" not in text or items.groups.tolist() == GROUPS
    assert second in items.notes[0]


def test_metadata_that_does_not_fit_or_was_not_chosen_is_passed_over(vectors):
    vectors.with_name("metadata.tsv").write_text("a\nb\n")
    assert "metadata.tsv is not used. vectors.tsv has 4 items" in load_collection(vectors).notes[0]
    (chosen := vectors.with_name("mine.tsv")).write_text(ROWS)
    assert load_collection(vectors, chosen).notes == ()


@pytest.mark.parametrize("order", [natural_key, str])
@pytest.mark.parametrize("features_first", [True, False])
def test_the_features_show_which_order_the_rows_follow(tmp_path, order, features_first):
    colours = np.random.default_rng(0).integers(256, size=(30, 3))
    (folder := tmp_path / "photos").mkdir()
    for name, colour in zip(sorted((f"p{k}.png" for k in range(30)), key=order), colours, strict=True):
        Image.new("RGB", (9, 9), tuple(colour)).save(folder / name)
    np.save(path := tmp_path / "f.npy", colours)
    catalogue = open_catalogue(path, folder) if features_first else open_catalogue(folder, path)
    assert np.array_equal([catalogue.picture(item, 9)[0, 0] for item in range(30)], catalogue.features)
    assert "features fit the pictures" in catalogue.notes[0]


@pytest.mark.parametrize("order", [natural_key, str])
def test_real_features_show_their_order(data, tmp_path, order):
    numbers = sorted(range(85), key=lambda number: order(f"{number}.jpg"))
    np.save(path := tmp_path / "f.npy", np.load(data / "shoes/features.npy")[numbers])
    assert open_catalogue(path, data / "shoes/images").names == [f"{number}.jpg" for number in numbers]


def test_an_order_that_nothing_shows_is_called_a_guess(vectors, tmp_path):
    folder = greys(tmp_path / "photos", "1.png", "2.png", "10.png", "11.png")
    assert "number 2 is 2.png, not 10.png. This is a guess" in open_catalogue(vectors, folder).notes[0]


def test_what_the_second_file_has_to_spare_is_named(tmp_path):
    np.savez(path := tmp_path / "items.npz", features=FEATURES, names=NAMES)
    rows = "name\tgroup\tremark\n" + (ROWS + "eel\tfish\n").replace("\n", "\tfine\n")
    (labels := tmp_path / "labels.tsv").write_text(rows)
    unused, spare = load_collection(path, labels).notes
    assert "“remark”" in unused
    assert "“eel”" in spare


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("filename", ["b/001.png", "a/002.png", "a/001.png"]),
        ("path", ["C:\\shots\\b\\001.png", "C:\\shots\\a\\002.png", "C:\\shots\\a\\001.png"]),
    ],
)
def test_any_column_that_identifies_the_items_pairs_them(tmp_path, heading, cells):
    folder = greys(tmp_path / "photos", "a/001.png", "a/002.png", "b/001.png")
    rows = [f"{name},{cell},{k}.5\n" for k, (name, cell) in enumerate(zip(NAMES, cells, strict=False))]
    (path := tmp_path / "t.csv").write_text(f"name,{heading},a\n" + "".join(rows))
    catalogue = open_catalogue(path, folder)
    assert (catalogue.names, levels(catalogue)) == (NAMES[:3], [2, 1, 0])


def test_ids_pair_with_padded_file_names_and_with_a_second_table(tmp_path):
    (path := tmp_path / "t.csv").write_text("image_id,a\n3,0.5\n1,1.5\n2,2.5\n")
    assert levels(open_catalogue(path, greys(tmp_path / "p", "001.png", "002.png", "003.png"))) == [2, 0, 1]
    (labels := tmp_path / "m.tsv").write_text("id,title,group\n1,Ant,x\n2,Bee,x\n3,Cat,y\n")
    assert open_catalogue(path, labels).groups.tolist() == ["y", "x", "x"]


def test_a_second_file_names_rows_that_are_only_counted(tmp_path):
    (path := tmp_path / "t.csv").write_text("No.,a\n1,0.5\n2,1.5\n3,2.5\n4,0.5\n")
    (labels := tmp_path / "m.txt").write_text("word\n" + "\n".join(NAMES))
    assert load_collection(path, labels).names == NAMES
    labels.write_text("a\n \nb\nc\n")
    assert load_collection(path, labels).names == ["a", "", "b", "c"]


@pytest.mark.parametrize("files", [("0.png", "1.png", "2.png"), ("a/1.png", "a/3.png", "b/2.png")])
def test_a_count_of_the_rows_does_not_overrule_their_order(tmp_path, files):
    (path := tmp_path / "t.csv").write_text("trial,a\n1,0.5\n2,1.5\n3,2.5\n")
    catalogue = open_catalogue(path, greys(tmp_path / "photos", *files))
    assert (catalogue.names, levels(catalogue)) == (list(files), [0, 1, 2])
