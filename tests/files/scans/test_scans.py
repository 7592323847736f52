import json
import struct
import zlib

import h5py
import nibabel
import numpy as np
import pytest
from scipy.io import loadmat, savemat

from picasso_gui.errors import InputError
from picasso_gui.files.scans import holds_scan, load_scan, map_files

TIMES = (0.0018, 0.0044, 0.007)
AFFINE = np.array([[0, -1.5, 0, 90], [2, 0, 0, -80], [0, 0, 5, 7], [0, 0, 0, 1]])
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.uniform(50, 90, (12, 10, 4, 3)) * np.exp(2j * np.pi * RANDOM.random((12, 10, 4, 3)))


def write_mat(path, images=IMAGES[:, :, :, None], hdf5=False, **changes):
    fields = {"images": images, "TE": TIMES, "FieldStrength": 1.5, "PrecessionIsClockwise": 1} | changes
    if not hdf5:
        savemat(path, {"imDataParams": fields}, do_compression=True)
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in fields.items():
            value = np.ascontiguousarray(np.atleast_2d(value).T)
            pairs = value.view([("real", float), ("imag", float)]) if value.dtype.kind == "c" else value
            file[f"imDataParams/{name}"] = pairs
    return path


def write_nifti(path, values, affine=AFFINE, **sidecar):
    image = nibabel.Nifti1Image(np.asarray(values, np.float32), None)
    image.set_qform(affine, 1)
    image.set_sform(affine + np.eye(4, k=3), 2)
    image.header.set_xyzt_units("mm", "sec")
    nibabel.save(image, path)
    if sidecar:
        path.with_name(path.name.split(".")[0] + ".json").write_text(json.dumps(sidecar))


def write_echoes(folder, magnitude="a_e{}.nii", phase="a_e{}_ph.nii", scale=1, offset=0):
    for echo, time in enumerate(TIMES):
        facts = {"EchoTime": time, "MagneticFieldStrength": 1.5}
        write_nifti(folder / magnitude.format(echo + 1), abs(IMAGES[..., echo]), **facts)
        write_nifti(folder / phase.format(echo + 1), np.angle(IMAGES[..., echo]) * scale + offset)


def assert_is_the_scan(scan):
    np.testing.assert_allclose(scan.images * np.sign((scan.images / IMAGES).real), IMAGES, atol=0.1)
    assert np.ptp(np.sign((scan.images / IMAGES).real)) == 0
    assert (scan.echo_times, scan.field_strength) == (TIMES, 1.5)


@pytest.mark.parametrize("hdf5", [False, True])
@pytest.mark.parametrize(
    "changes", [{}, {"images": IMAGES}, {"images": IMAGES.conj()[:, :, :, None], "PrecessionIsClockwise": -1}]
)
def test_toolbox_files(tmp_path, hdf5, changes):
    path = write_mat(tmp_path / "scan.MAT", hdf5=hdf5, **changes)
    assert holds_scan(path)
    assert_is_the_scan(load_scan(path))
    assert_is_the_scan(load_scan(tmp_path))


def test_coils_that_cancel_keep_the_phase_between_echoes(tmp_path):
    coils = RANDOM.normal(size=(12, 10, 4, 2)) + 1j * RANDOM.normal(size=(12, 10, 4, 2))
    coils = np.concatenate([coils, -coils], axis=-1)
    scan = load_scan(write_mat(tmp_path / "a.mat", 1e-9 * coils[..., None] * IMAGES[:, :, :, None]))
    gain = 1e9 * scan.images / IMAGES
    np.testing.assert_allclose(gain, gain[..., [0, 0, 0]], rtol=1e-4)
    np.testing.assert_allclose(abs(gain[..., 0]), np.linalg.norm(coils, axis=-1), rtol=1e-4)


def test_a_real_scan(data):
    path = data / "dixon/ismrm2012_17_shoulder.mat"
    stored = loadmat(path, simplify_cells=True)["imDataParams"]
    np.testing.assert_array_equal(load_scan(path).images, stored["images"])
    assert not holds_scan(data / "dixon/ismrm2012_17_shoulder_ref.mat")


@pytest.mark.parametrize(
    ("magnitude", "phase", "scale", "offset"),
    [
        ("gre_e{}.nii.gz", "gre_e{}_ph.nii.gz", 4096 / np.pi, 0),
        ("gre_9_e{}.nii", "gre_10_e{}_ph.nii", 2048 / np.pi, 2048),
        ("sub-01_echo-{}_part-mag_MEGRE.nii", "sub-01_echo-{}_part-phase_MEGRE.nii", 1, 0),
        ("Magnitude{}.nii", "PHASE{}.NII", 1000, 0),
        ("mag_echo{}.nii", "phase_echo{}.nii", 180 / np.pi, 0),
    ],
)
def test_nifti_opens_from_any_file_or_the_folder(tmp_path, magnitude, phase, scale, offset):
    write_echoes(tmp_path, magnitude, phase, scale, offset)
    write_nifti(tmp_path / "localizer.nii", np.ones((2, 2, 2)))
    for path in (tmp_path, tmp_path / magnitude.format(2), tmp_path / phase.format(3)):
        assert holds_scan(path)
        assert_is_the_scan(scan := load_scan(path))
        assert scan.voxel_size == (2, 1.5, 5)


def test_four_dimensional_nifti_asks_for_what_it_lacks(tmp_path):
    write_nifti(tmp_path / "x.nii", abs(IMAGES))
    with pytest.raises(InputError, match="magnitude only"):
        load_scan(tmp_path)
    write_nifti(tmp_path / "x_phase.nii", np.angle(IMAGES))
    with pytest.raises(InputError, match="does not state its echo times"):
        load_scan(tmp_path)
    with pytest.raises(InputError, match="field strength"):
        load_scan(tmp_path, echo_times=TIMES)
    assert_is_the_scan(load_scan(tmp_path, echo_times=TIMES, field_strength=1.5))


def test_mismatched_nifti_files_are_named(tmp_path):
    write_echoes(tmp_path)
    write_nifti(tmp_path / "a_e2_ph.nii", np.angle(IMAGES[..., 1]), AFFINE + 9 * np.eye(4, k=3))
    with pytest.raises(InputError, match=r"a_e2_ph.* differ in size or position"):
        load_scan(tmp_path)
    (tmp_path / "a_e2_ph.nii").unlink()
    with pytest.raises(InputError, match="Echo 2 has no phase"):
        load_scan(tmp_path)
    write_echoes(tmp_path, "b_e{}.nii", "b_e{}_ph.nii", scale=300)
    with pytest.raises(InputError, match="holds 2 scans"):
        load_scan(tmp_path)
    with pytest.raises(InputError, match="no known scale"):
        load_scan(tmp_path / "b_e1.nii")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"images": abs(IMAGES)}, "magnitude only"),
        ({"images": abs(IMAGES) + 0j}, "magnitude only"),
        ({"images": IMAGES[..., 0], "TE": 0.002}, "only one echo"),
        ({"images": np.moveaxis(IMAGES, -1, 0)}, "echoes last"),
        ({"TE": [1.8, 4.4, 7]}, "unit is wrong"),
        ({"TE": [2e-6, 4e-6, 7e-6]}, "unit is wrong"),
        ({"TE": [0, 0.001, 0.002]}, "above 0"),
        ({"TE": [0.001, 0.002]}, "3 echoes but 2 echo times"),
        ({"FieldStrength": 63.8}, "Give it in tesla"),
    ],
)
def test_faults_are_named(tmp_path, changes, words):
    with pytest.raises(InputError, match=words):
        load_scan(write_mat(tmp_path / "a.mat", **changes))


def test_npz(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, signal=IMAGES, echo_times=TIMES, field_strength=1.5, voxel_size=(1, 2, 3))
    assert holds_scan(path)
    assert_is_the_scan(load_scan(path))
    np.savez(path, images=np.array([{}]), TE=TIMES)
    with pytest.raises(InputError, match="pickled"):
        load_scan(path)
    np.savez(path, images=np.zeros((5, 8, 8, 3), np.uint8))
    assert not holds_scan(path)


def test_sizes_are_checked_before_reading(tmp_path):
    path = write_mat(tmp_path / "a.mat")
    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8))
    path.write_bytes(path.read_bytes()[:128] + 3 * (struct.pack("<II", 15, len(packed)) + packed))
    with pytest.raises(InputError, match="limit"):
        load_scan(path)


def test_export_keeps_the_geometry(tmp_path):
    write_echoes(tmp_path)
    scan, source = load_scan(tmp_path), nibabel.load(tmp_path / "a_e1.nii").header
    for as_nifti in (True, False):
        for name, content in map_files({"fat": abs(IMAGES[..., 0])}, scan, as_nifti=as_nifti):
            (tmp_path / name).write_bytes(content)
    written = nibabel.load(tmp_path / "fat.nii.gz")
    np.testing.assert_equal(written.header.get_qform(coded=True), source.get_qform(coded=True))
    np.testing.assert_equal(written.header.get_sform(coded=True), source.get_sform(coded=True))
    assert written.header.get_xyzt_units() == ("mm", "sec")
    with np.load(tmp_path / "water_fat.npz") as stored:
        np.testing.assert_allclose(stored["fat"], written.get_fdata(), rtol=1e-6)
        np.testing.assert_array_equal(stored["affine"], written.affine)
