import io
import os
import shutil
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from picasso_gui import InputError, load_collection
from picasso_gui.files import cache
from picasso_gui.files.cache import cache_folder
from picasso_gui.files.collections import image_sources, open_catalogue
from picasso_gui.files.pictures import read_picture

QUARTERS = np.uint8([[[220, 30, 30], [30, 200, 40]], [[20, 40, 210], [240, 230, 60]]])
FLAG = Image.fromarray(QUARTERS.repeat(32, 0).repeat(48, 1))


def assert_looks_like(found, expected, within=4):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, np.uint8)
    assert np.abs(found.astype(int) - expected).mean() < within


def fill(folder, *names, size=(40, 30)):
    """A different picture for each name."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(zlib.crc32(name.encode())).integers(256, size=(6, 8, 3), dtype=np.uint8)
        Image.fromarray(noise).resize(size).save(folder / name)
    return folder


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    tagged = FLAG.copy()
    tagged.getexif()[274] = orientation
    FLAG.save(path := tmp_path / f"flag.{suffix}", exif=tagged.getexif().tobytes())
    assert_looks_like(read_picture(path, 500), ImageOps.exif_transpose(tagged))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("P", "GIF"), ("RGB", "PNG"), ("RGB", "BMP")],
)
def test_any_colour_mode_under_any_name(tmp_path, mode, kind):
    (FLAG.quantize(4) if mode == "P" else FLAG.convert(mode)).save(tmp_path / "flag.jpg", kind)
    assert_looks_like(read_picture(tmp_path / "flag.jpg", 48), FLAG.resize((48, 32), Image.Resampling.BOX))


@pytest.mark.parametrize(
    ("scale", "dtype", "suffix"), [(257, "<u2", "png"), (16, ">u2", "tif"), (1 / 255, "f4", "tif")]
)
def test_deep_grey_is_scaled_and_not_clipped(tmp_path, scale, dtype, suffix):
    grey = FLAG.convert("L")
    Image.fromarray((np.asarray(grey, float) * scale).astype(dtype)).save(path := tmp_path / f"deep.{suffix}")
    assert_looks_like(read_picture(path, 500), grey.convert("RGB"), within=1)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_shows_white(tmp_path, mode):
    values = np.zeros((20, 20, 4), np.uint8)
    values[:10, :, 3] = 255
    image = Image.fromarray(values)
    (image.quantize(2) if mode == "P" else image.convert(mode)).save(tmp_path / "cut.png")
    pixels = np.asarray(read_picture(tmp_path / "cut.png", 20))
    assert (pixels[:10].max(), pixels[10:].min()) == (0, 255)


def test_a_100_megapixel_photo(tmp_path):
    FLAG.convert("L").resize((12_000, 8_400), Image.Resampling.NEAREST).save(tmp_path / "huge.jpg")
    catalogue = open_catalogue(fill(tmp_path, "small.png"))
    assert_looks_like(catalogue.picture(0, 600), FLAG.convert("L").resize((600, 420), 0).convert("RGB"))


def test_a_picture_past_the_limit_is_refused_by_its_header(tmp_path):
    FLAG.save(content := io.BytesIO(), "BMP")
    content.seek(18)
    content.write(struct.pack("<ii", 30_000, 30_000))
    (tmp_path / "bomb.bmp").write_bytes(content.getvalue())
    with pytest.raises(InputError, match="more than 300,000,000 pixels"):
        read_picture(tmp_path / "bomb.bmp", 100)


def test_subfolders_are_groups_in_natural_order(tmp_path):
    fill(tmp_path, "all/cat/10.JPG", "all/cat/2.png", "all/dog/old/1.png", "all/loose.png", ".git/x.png")
    fill(tmp_path, "__MACOSX/all/x.png")
    (tmp_path / "all/cat/._2.png").write_bytes(b"\0\5\26\7")
    (tmp_path / "all/notes.txt").write_text("mine")
    if os.name != "nt":  # There, making a link takes a privilege.
        (tmp_path / "all/dog/loop").symlink_to(tmp_path)
    catalogue = open_catalogue(tmp_path)
    assert catalogue.names == ["all/loose.png", "all/cat/2.png", "all/cat/10.JPG", "all/dog/old/1.png"]
    assert catalogue.groups.tolist() == ["(top folder)", "cat", "cat", "dog"]
    assert "1 file not read: all/notes.txt." in catalogue.notes
    assert "2 hidden or system items not read: .git, __MACOSX." in catalogue.notes


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "tif", "heic"])
def test_broken_files_and_copies_are_left_out_and_listed(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    fill(tmp_path, "a.png", "b.jpg", f"cut.{suffix}", size=(200, 150))
    whole = (tmp_path / f"cut.{suffix}").read_bytes()
    (tmp_path / f"cut.{suffix}").write_bytes(whole[: len(whole) * 3 // 4])
    (tmp_path / "empty.jpg").touch()
    shutil.copy(tmp_path / "a.png", tmp_path / "z.png")
    for _ in ("cold", "cached"):
        items = load_collection(tmp_path, descriptor="plain")
        assert items.names == ["a.png", "b.jpg"]
        assert all(
            word in " ".join(items.notes) for word in ("cut.", "empty.jpg", "z.png is a copy of a.png")
        )


def test_too_few_pictures(tmp_path):
    with pytest.raises(InputError, match="fewer than 2"):
        open_catalogue(fill(tmp_path, "a.png"))


def test_keys_follow_the_content(tmp_path):
    before = open_catalogue(fill(tmp_path / "here", "b.png", "c.png"))
    moved = fill((tmp_path / "here").rename(tmp_path / "there"), "a.png")
    (moved / "c.png").rename(moved / "d.png")
    assert open_catalogue(moved).keys[1:] == before.keys
    FLAG.save(moved / "b.png")
    assert before.keys[0] not in open_catalogue(moved).keys


def test_names_do_not_depend_on_the_locale(tmp_path):
    fill(tmp_path / "Bücher", "cafe\u0301.png", "花.jpg")
    script = (
        "import sys, picasso_gui as p; print(ascii(p.load_collection(sys.argv[1], descriptor='plain').names))"
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "Bücher"], env=ascii_only, text=True
    )
    assert output.strip() == ascii(["café.png", "花.jpg"])


@pytest.mark.parametrize("first", ["prepare", "embed"])
def test_large_photos_are_shown_from_previews(tmp_path, first):
    catalogue = open_catalogue(fill(tmp_path, "a.jpg", "b.jpg", size=(3000, 2000)))
    expected = Image.open(io.BytesIO((tmp_path / "a.jpg").read_bytes())).resize((600, 400))
    catalogue.prepare([0]) if first == "prepare" else load_collection(tmp_path, descriptor="plain")
    (tmp_path / "a.jpg").unlink()
    assert_looks_like(catalogue.picture(0, 600), expected)
    for preview in (cache_folder() / "previews").iterdir():
        preview.write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"a\.jpg"):
        catalogue.picture(0, 600)


def test_the_previews_used_longest_ago_make_room(monkeypatch):
    monkeypatch.setattr(cache, "_TRIM_EVERY", 1)
    for age, name in enumerate("abc"):
        cache.keep_preview(name, FLAG)
        os.utime(cache.preview_path(name), (age, age))
    monkeypatch.setattr(cache, "MAX_PREVIEW_BYTES", 2 * cache.preview_path("a").stat().st_size)
    assert cache.has_preview("a")
    cache.keep_preview("d", FLAG)
    assert [name for name in "abcd" if cache.has_preview(name)] == ["a", "c", "d"]


def test_a_damaged_or_unusable_cache_stops_nothing(tmp_path, monkeypatch):
    folder = fill(tmp_path / "photos", "a.jpg", "b.png", size=(900, 600))
    expected = load_collection(folder, descriptor="plain").features
    (cache_folder() / "records.sqlite").write_bytes(b"damaged" * 1000)
    assert np.array_equal(load_collection(folder, descriptor="plain").features, expected)
    assert cache.read_records("plain 1 48", open_catalogue(folder).keys)
    monkeypatch.setenv("PICASSO_CACHE", str(folder / "a.jpg" / "cache"))
    assert np.array_equal(load_collection(folder, descriptor="plain").features, expected)
    assert open_catalogue(folder).picture(0, 90).shape == (60, 90, 3)


def test_an_unchanged_folder_is_not_read_again(tmp_path, monkeypatch):
    keys = open_catalogue(fill(tmp_path, "a.jpg", "b.png")).keys
    monkeypatch.delattr(image_sources, "_examine_file")
    assert open_catalogue(tmp_path).keys == keys


@pytest.mark.parametrize(
    "stored",
    [lambda x: x, lambda x: x / 255, lambda x: x.transpose(0, 3, 1, 2), lambda x: x.astype(np.int64)],
)
def test_stacks_of_images(tmp_path, stored):
    images = np.stack([FLAG, ImageOps.mirror(FLAG)])
    np.savez(
        tmp_path / "x.npz", x=stored(images), labels=[1, 0], class_names=["ant", "bee"], names=[b"p", b"q"]
    )
    catalogue = open_catalogue(tmp_path / "x.npz")
    assert np.array_equal(catalogue.picture(1, 200), images[1])
    assert (catalogue.groups.tolist(), catalogue.names, catalogue.features) == (
        ["bee", "ant"],
        ["p", "q"],
        None,
    )
    assert np.array_equal(catalogue.subset([1]).picture(0, 200), images[1])


def test_an_archive_with_features_and_images(tmp_path):
    images, rows = np.stack([FLAG, ImageOps.mirror(FLAG)]), np.eye(2)
    np.savez(path := tmp_path / "both.npz", features=rows, images=images)
    catalogue = open_catalogue(path)
    assert np.array_equal(catalogue.features, rows)
    assert np.array_equal(catalogue.picture(1, 200), images[1])
    np.savez(path, x=images, y=rows)
    with pytest.raises(InputError, match="“features” or “images”"):
        open_catalogue(path)


def test_a_jpeg_damaged_inside_is_left_out_and_listed(tmp_path):
    damaged = fill(tmp_path, "a.jpg", "b.jpg", "c.jpg") / "b.jpg"
    content = bytearray(damaged.read_bytes())
    table = content.index(b"\xff\xc4")
    content[table + 5 : table + 21] = b"\xff" * 16
    damaged.write_bytes(content)
    items = load_collection(tmp_path, descriptor="plain")
    assert list(items.names) == ["a.jpg", "c.jpg"]
    assert "b.jpg" in items.notes[0]


def test_the_current_folder_is_named_in_messages(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "holiday", "a.jpg"))
    with pytest.raises(InputError, match="holiday has fewer than 2"):
        open_catalogue(".")


def test_one_truncated_file_among_hundreds(tmp_path):
    for k, noise in enumerate(np.random.default_rng(0).integers(256, size=(300, 24, 24, 3), dtype=np.uint8)):
        Image.fromarray(noise).save(tmp_path / f"{k}.jpg")
    (tmp_path / "150.jpg").write_bytes((tmp_path / "150.jpg").read_bytes()[:-100])
    catalogue = open_catalogue(tmp_path)
    assert catalogue.names == [f"{k}.jpg" for k in range(300) if k != 150]
    assert catalogue.notes[0].startswith("1 item left out. 150.jpg")


def test_a_picture_past_pillows_limit_is_read_and_the_limit_stays(tmp_path, monkeypatch):
    Image.new("RGB", (40, 30), "red").save(tmp_path / "large.tif")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_picture(tmp_path / "large.tif", 8).getpixel((0, 0)) == (255, 0, 0)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_heif_is_read_without_registering_it_with_pillow(tmp_path):
    pillow_heif.from_pillow(FLAG).save(path := tmp_path / "flag.heic")
    script = f"""
from pathlib import Path
from PIL import Image
from picasso_gui.files.pictures import read_picture
read_picture(Path({str(path)!r}), 500).save({str(tmp_path / "read.png")!r})
assert "HEIF" not in Image.OPEN
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with Image.open(tmp_path / "read.png") as read:
        assert np.array_equal(read, pillow_heif.open_heif(path))
