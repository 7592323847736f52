import numpy as np
import pytest

from picasso_gui import InputError, load_collection

FEATURES = np.arange(12, dtype=np.float16).reshape(4, 3)
OBJECTS = np.array([{}, 1, 2, 3], object)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("features", [FEATURES, np.asfortranarray(FEATURES), FEATURES.astype(">i4")])
def test_arrays_come_back_as_stored(tmp_path, save, features):
    path = tmp_path / "items.npz"
    extras = {
        "labels": [0] * 4,
        "names": list("abcd"),
        "class_names": ["ant", "bee", "cat"],
        "notes": OBJECTS,
    }
    save(path, Features=features, GROUPS=[2, 0, 0, 2], **extras)
    items = load_collection(str(path))
    assert items.features.dtype == features.dtype
    assert np.array_equal(items.features, features)
    assert items.groups.tolist() == [2, 0, 0, 2]
    assert (items.names, items.group_names) == (list("abcd"), ["ant", "cat"])


def test_a_lone_matrix_needs_no_key(tmp_path):
    np.savez(path := tmp_path / "items.npz", x=FEATURES, labels=[[1], [1], [2], [2]])
    assert load_collection(path).groups.tolist() == [1, 1, 2, 2]
    assert np.array_equal(load_collection(path.rename(tmp_path / "misnamed.NPY")).features, FEATURES)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": OBJECTS}, "pickled"),
        ({"features": FEATURES, "names": OBJECTS}, "“names” holds pickled"),
        ({"a": FEATURES, "b": FEATURES}, r"Found “a” \(4, 3\), “b”"),
        ({"features": FEATURES, "groups": [1, 2]}, "one entry for each item"),
        ({"features": np.zeros((2, 2, 2))}, r"\(items, dimensions\) array"),
        ({}, "no arrays"),
    ],
)
def test_unusable_arrays_are_explained(tmp_path, arrays, message):
    np.savez(path := tmp_path / "items.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_collection(path)


@pytest.mark.parametrize(("shape", "message"), [((10**9, 5), "limit"), ((10**6, 1000), "cut short")])
def test_a_header_that_promises_too_much_is_refused(tmp_path, shape, message):
    with (path := tmp_path / "items.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=message):
        load_collection(path)


@pytest.mark.parametrize(("name", "save"), [("items.npy", np.save), ("items.npz", np.savez_compressed)])
def test_a_file_cut_anywhere_is_refused(tmp_path, name, save):
    save(path := tmp_path / name, FEATURES)
    whole = path.read_bytes()
    for size in range(0, len(whole), 5):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=name):
            load_collection(path)


def test_wrong_paths_are_explained(tmp_path):
    with pytest.raises(InputError, match="Check the path"):
        load_collection(tmp_path / "absent.npz")
    with pytest.raises(InputError, match="holds no pictures"):
        load_collection(tmp_path)


def test_real_features(data):
    items = load_collection(path := data / "cifar10" / "features.npz")
    with np.load(path) as stored:
        assert np.array_equal(items.features, stored["features"])
        assert np.array_equal(items.groups, stored["groups"])
