"""What is shown is the item's own content, unchanged, whatever happens to the folder or the cache."""

import hashlib
import os
import sqlite3
from contextlib import closing
from importlib.metadata import distribution

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from picasso_gui import InputError, load_collection
from picasso_gui.files import pictures
from picasso_gui.files.cache import cache_folder
from picasso_gui.files.collections import collection_of, image_sources, open_catalogue

LARGE = (1500, 40)
pillow_heif.register_heif_opener()


def greys(folder, count=4, size=LARGE, suffix="png"):
    """Picture k is all of the level 40 k."""
    folder.mkdir(exist_ok=True)
    for k in range(count):
        Image.new("RGB", size, (40 * k,) * 3).save(folder / f"{k}.{suffix}")
    return folder


def noise(width, height, seed=0):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def levels(catalogue, side=50):
    return [int(catalogue.picture(item, side)[0, 0, 0]) for item in range(len(catalogue))]


def swap(first, second):
    first.rename(aside := first.with_name("aside"))
    second.rename(first)
    aside.rename(second)


def key_of(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()[:32]


@pytest.mark.parametrize("size", [(30, 20), LARGE])
@pytest.mark.parametrize("suffix", ["jpg", "bmp"])
def test_no_change_to_the_folder_shows_another_content(tmp_path, size, suffix):
    rng, folder = np.random.default_rng(0), greys(tmp_path, 5, size, suffix)
    files = sorted(folder.iterdir())
    truth, contents = {key_of(file): 40 * k for k, file in enumerate(files)}, [f.read_bytes() for f in files]
    catalogues, shown, refused = [open_catalogue(folder)], 0, 0
    for _ in range(12):
        first, second = rng.choice(files, 2, replace=False)
        swap(first, second) if rng.random() < 0.7 else first.write_bytes(contents[rng.integers(5)])
        for catalogue in catalogues[-3:]:
            catalogue.prepare([0])
            for item, key in enumerate(catalogue.keys):
                try:
                    assert abs(int(catalogue.picture(item, 2000)[0, 0, 0]) - truth[key]) <= 1
                    shown += 1
                except InputError:
                    refused += 1
        catalogues.append(open_catalogue(folder))
    assert shown and refused


def test_features_are_not_cached_under_another_content(tmp_path):
    expected = load_collection(folder := greys(tmp_path / "photos"), descriptor="plain").features
    (cache_folder() / "records.sqlite").unlink()
    catalogue = open_catalogue(folder)
    swap(folder / "0.png", folder / "3.png")
    with pytest.raises(InputError, match=r"0\.png: The file has changed"):
        collection_of(catalogue, "plain")
    assert np.array_equal(load_collection(folder, descriptor="plain").features, expected[[3, 1, 2, 0]])


def test_a_file_that_is_overwritten_while_it_is_decoded_leaves_nothing_wrong(tmp_path, monkeypatch):
    catalogue = open_catalogue(greys(tmp_path, suffix="jpg"))
    identify, original = pictures.identify, (tmp_path / "0.jpg").read_bytes()

    def overwrite_first(file):
        (tmp_path / "0.jpg").write_bytes((tmp_path / "3.jpg").read_bytes() + b"longer")
        return identify(file)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="has changed"):
        patch.setattr(pictures, "identify", overwrite_first)
        catalogue.picture(0, 50)
    (tmp_path / "0.jpg").write_bytes(original)
    assert levels(catalogue) == [0, 40, 80, 120]


def test_a_drive_whose_stamps_miss_a_change_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(image_sources, "file_stamp", lambda status: b"")
    open_catalogue(greys(tmp_path, 2, (20, 20)))
    swap(tmp_path / "0.png", tmp_path / "1.png")
    stale = open_catalogue(tmp_path)
    for item in range(2):
        with pytest.raises(InputError, match="has changed"):
            stale.picture(item, 50)
    assert levels(open_catalogue(tmp_path)) == [40, 0]


def test_a_stack_that_is_overwritten_keeps_its_pictures(tmp_path):
    np.save(path := tmp_path / "stack.npy", np.full((2, 16, 16), 10, np.uint8))
    catalogue = open_catalogue(path)
    with path.open("r+b") as file:
        file.seek(-512, os.SEEK_END)
        file.write(bytes(512))
    assert levels(catalogue) == [10, 10]


def test_what_the_first_release_cached_is_not_trusted(tmp_path):
    files = sorted(greys(tmp_path / "photos", suffix="jpg").iterdir())
    (cache_folder() / "previews").mkdir(parents=True)
    with closing(sqlite3.connect(cache_folder() / "records.sqlite")) as database, database:
        database.execute("CREATE TABLE records (kind, key, value, UNIQUE (kind, key))")
        for file in files:
            Image.new("RGB", LARGE, "white").save(cache_folder() / "previews" / f"{key_of(file)}.jpg")
            rows = ("plain 1 48", key_of(file), bytes(960)), ("file", image_sources.stamp_of(file), b"0 1500")
            database.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)
    catalogue = open_catalogue(tmp_path / "photos")
    assert catalogue.keys == list(map(key_of, files))
    assert levels(catalogue) == [0, 40, 80, 120]
    assert collection_of(catalogue, "plain").features.any(axis=1).all()


@pytest.mark.parametrize("width", [820, 1440, 3000])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("png", {}), ("tif", {"compression": "tiff_lzw"}), ("bmp", {}), ("webp", {"lossless": True}),
        ("jp2", {}), ("heic", {"quality": -1, "chroma": 444, "matrix_coefficients": 0}),
    ],
)  # fmt: skip
def test_a_lossless_picture_is_only_ever_scaled(tmp_path, width, suffix, options):
    pixels = noise(width, 16)
    Image.fromarray(pixels).save(greys(tmp_path, 1) / f"a.{suffix}", **options)
    scaled = np.asarray(
        Image.fromarray(pixels).resize(pictures.fit_size((width, 16), 1440), Image.Resampling.HAMMING)
    )
    for _ in ("cold", "cached"):
        catalogue = open_catalogue(tmp_path)
        assert np.array_equal(catalogue.picture(1, width), pixels)
        assert np.array_equal(catalogue.picture(1, 5000), pixels)
        assert np.array_equal(catalogue.picture(1, 1440), scaled)
        assert catalogue.picture(1, 2000).shape[1] == min(width, 2000)


def test_the_usual_srgb_profile_changes_no_pixel(tmp_path):
    with Image.open(distribution("scikit-learn").locate_file("sklearn/datasets/images/china.jpg")) as photo:
        Image.fromarray(noise(200, 200)).save(tmp_path / "a.png", icc_profile=photo.info["icc_profile"])
    assert np.array_equal(pictures.read_picture(tmp_path / "a.png", 200), noise(200, 200))


def test_a_large_lossless_picture_is_decoded_once(tmp_path):
    catalogue = open_catalogue(greys(tmp_path))
    for file in tmp_path.iterdir():
        file.unlink()
    assert levels(catalogue, 900) == [0, 40, 80, 120]


def deep(folder, values, dtype, suffix="tif", width=16):
    folder.mkdir(exist_ok=True)
    for value in values:
        Image.fromarray(np.full((16, width), value, dtype)).save(folder / f"{dtype} {value:09.2f}.{suffix}")
    return folder


@pytest.mark.parametrize("width", [16, 1500])
@pytest.mark.parametrize(
    ("dtype", "suffix", "white"),
    [("u2", "png", 65535), ("u2", "tif", 4095), ("f4", "tif", 1), ("i4", "tif", 1e6)],
)
def test_deep_pictures_share_one_scale_in_a_folder_and_in_a_stack(tmp_path, dtype, suffix, white, width):
    values = np.array([1, 15, 60, 255]) / 255 * white
    np.save(tmp_path / "stack.npy", (values[:, None, None] * np.ones((16, width))).astype(dtype))
    folder = deep(tmp_path / "folder", values, dtype, suffix, width)
    for source in (folder, folder, tmp_path / "stack.npy"):
        assert sorted(levels(open_catalogue(source))) == [1, 15, 60, 255]


def test_previews_and_features_follow_the_scale_of_their_collection(tmp_path):
    folder = deep(tmp_path, [1000, 4095], "u2", width=1500)
    before = open_catalogue(folder)
    assert levels(before) == [62, 255]
    assert "4,095 as white" in image_sources.notes_of(before.images, before.names)[0]
    bright = collection_of(before, "plain").features
    after = open_catalogue(deep(folder, [65535], "u2", width=1500))
    assert (levels(after), after.keys[:2]) == ([4, 16, 255], before.keys)
    assert image_sources.notes_of(after.images, after.names) == ()
    assert np.array_equal(collection_of(after, "plain").features[2], bright[1])
    assert not np.array_equal(collection_of(after, "plain").features[1], bright[1])


@pytest.mark.parametrize(("floats", "expected"), [([0.2, 1], [51, 255]), ([257, 2570], [1, 10])])
def test_floats_share_the_scale_of_whole_numbers_unless_they_are_fractions(tmp_path, floats, expected):
    deep(deep(tmp_path, floats, "f4"), [13107, 65535], "u2")
    assert levels(open_catalogue(tmp_path)) == [*expected, 51, 255]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.HIF", "HEIF"), ("a.jpe", "JPEG"), ("a.jp2", "JPEG2000"), ("a.tga", "TGA"), ("a.pcx", "PCX"),
        ("a.pnm", "PPM"), ("a.dib", "DIB"), ("a.qoi", "QOI"), ("a.sgi", "SGI"), ("a.dds", "DDS"),
        ("a.ico", "ICO"), ("a", "JPEG"),
    ],
)  # fmt: skip
def test_less_common_formats_are_read(tmp_path, name, kind):
    Image.new("RGB", (32, 32), (200, 100, 50)).save(greys(tmp_path, 1) / name, kind)
    catalogue = open_catalogue(tmp_path)
    assert (catalogue.names, catalogue.notes) == (["0.png", name], ())
    assert np.abs(catalogue.picture(1, 32) - [200, 100, 50]).max() <= 3


def test_other_files_are_named_and_a_recycle_bin_is_no_subspace(tmp_path):
    greys(greys(tmp_path, 2) / "$RECYCLE.BIN", 5)
    Image.new("RGB", (16, 12)).save(tmp_path / "raw.NEF", "TIFF")
    (tmp_path / "cloud.pcd").write_text("# .PCD v0.7\n" * 400)
    (tmp_path / "README").write_text("Photos of the trip\n" * 400)
    (tmp_path / "photo.pcd").write_bytes(bytes(2048) + b"PCD_IPI".ljust(800_000, b"\0"))
    catalogue = open_catalogue(tmp_path)
    assert (catalogue.names, catalogue.groups) == (["0.png", "1.png", "photo.pcd"], None)
    assert catalogue.notes == (
        "3 files not read: cloud.pcd, raw.NEF, README.",
        "1 hidden or system item not read: $RECYCLE.BIN.",
    )


@pytest.mark.parametrize("suffix", ["gif", "tif", "webp", "png", "heic"])
def test_further_frames_are_noted(tmp_path, suffix):
    first, second = (Image.new("RGB", (32, 32), (level,) * 3) for level in (100, 200))
    first.save(greys(tmp_path, 1) / f"film.{suffix}", save_all=True, append_images=[second])
    for _ in ("cold", "cached"):
        catalogue = open_catalogue(tmp_path)
        assert abs(levels(catalogue)[1] - 100) <= 2
        assert image_sources.notes_of(catalogue.images, catalogue.names) == (
            f"Only one frame or page is read of 1 file: film.{suffix}.",
        )


@pytest.mark.parametrize(("kind", "is_noted"), [(0x010001, False), (0x020002, True)])
def test_a_stereo_pair_is_noted_and_a_cameras_preview_is_not(tmp_path, kind, is_noted):
    photo = Image.fromarray(noise(32, 32))
    photo.save(path := greys(tmp_path, 1) / "a.jpg", "MPO", save_all=True, append_images=[photo])
    content = bytearray(path.read_bytes())
    second_entry = content.index((0x030000).to_bytes(4, "little"), content.index(b"MPF\0") + 50) + 16
    content[second_entry : second_entry + 4] = kind.to_bytes(4, "little")
    path.write_bytes(content)
    catalogue = open_catalogue(tmp_path)
    assert len(image_sources.notes_of(catalogue.images, catalogue.names)) == is_noted
