"""Scans under the names, shapes and sidecars that people and converters really give them."""

import json

import h5py
import nibabel
import numpy as np
import pytest
from scipy.io import savemat

from picasso_gui.cli import main
from picasso_gui.errors import InputError
from picasso_gui.experiments.opening import destination
from picasso_gui.files.scans import holds_scan, load_scan, mat_npz, scan_files

TIMES = (0.0018, 0.0044, 0.007)
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.uniform(50, 90, (12, 10, 4, 3)) * np.exp(2j * np.pi * RANDOM.random((12, 10, 4, 3)))
FACTS = {"TE": TIMES, "FieldStrength": 1.5, "voxel_size": (1, 2, 3)}


def notes_of(path, images=IMAGES):
    """Also checks that `path` is recognised and gives the scan."""
    assert all(map(holds_scan, scan_files(path)[:1]))
    scan = load_scan(path)
    np.testing.assert_allclose(scan.images, images, atol=0.1)
    assert (scan.echo_times, scan.field_strength) == (TIMES, 1.5)
    return " ".join(scan.notes)


def flat(content, prefix=""):
    for name, value in content.items():
        yield from flat(value, f"{prefix}{name}/") if isinstance(value, dict) else [(prefix + name, value)]


@pytest.fixture(params=["5", "7", "7.3", "npz"])
def save(request, tmp_path):
    def write(**content):
        path = tmp_path / ("a.npz" if request.param == "npz" else "a.mat")
        if request.param == "npz":
            np.savez(path, **{name.replace("/", "."): value for name, value in flat(content)})
        elif request.param != "7.3":
            savemat(path, content, do_compression=request.param == "7")
        else:
            with h5py.File(path, "w", userblock_size=512) as file:
                for name, value in flat(content):
                    value = np.ascontiguousarray(np.atleast_2d(value).T)
                    is_complex = value.dtype.kind == "c"
                    file[name] = value.view([("real", float), ("imag", float)]) if is_complex else value
        return path

    return write


def test_arrays_and_structs_may_have_any_name(save):
    assert not notes_of(save(images=IMAGES, **FACTS))
    assert not notes_of(save(liver={"images": IMAGES, **FACTS}))
    assert "“sig”" in notes_of(save(sig=IMAGES, gain=1j, **FACTS))
    notes = notes_of(save(s={"raw": {"x": IMAGES}, "kspace": IMAGES * 2}, p=FACTS, mask=np.ones((12, 10))))
    assert all(name in notes for name in ("“s.raw.x”", "“s.kspace”", "“mask”"))
    assert "“old.TE”" in notes_of(
        save(imDataParams={"images": IMAGES, **FACTS}, old={"images": -IMAGES, "TE": 1})
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"first": IMAGES, "second": IMAGES}, "2 complex arrays: “first”.*“second”"),
        ({"a": {"images": IMAGES}, "b": {"images": IMAGES}}, "2 complex arrays"),
        ({"mag": abs(IMAGES), "phase": np.angle(IMAGES)}, "“mag”.*one complex array"),
        ({"k_space": IMAGES}, "k-space"),
        ({"x": IMAGES, "a": {"TE": 1}, "b": {"TE": 2}}, "disagree"),
        ({"x": IMAGES[..., :1, None], "TE": 0.002}, "only one echo"),
    ],
)
def test_what_is_ambiguous_or_no_scan_is_named(save, content, words):
    with pytest.raises(InputError, match=words):
        load_scan(save(**content))


def test_a_large_mat_is_recognised_by_its_headers(save, monkeypatch):
    monkeypatch.setattr(mat_npz, "_QUICK_BYTES", 0)
    assert holds_scan(save(x=IMAGES)) and holds_scan(save(s={"x": IMAGES}))
    assert not holds_scan(save(x=abs(IMAGES)))


def test_axes_of_length_one_may_be_anywhere_around_the_volume(save):
    rng = np.random.default_rng(1)
    for _ in range(12):
        before, between, after = ([1] * count for count in rng.integers(3, size=3))
        notes_of(save(images=IMAGES.reshape(*before, 12, 10, 4, *between, 3, *after), **FACTS))
    for shape in ((12, 10, 3, 1), (1, 12, 10, 3), (12, 10, 1, 1, 1, 3)):
        path = save(images=IMAGES[:, :, 0].reshape(shape), TE=TIMES, FieldStrength=1.5)
        assert str(shape) in notes_of(path, IMAGES[:, :, :1])


def test_dead_coils_and_other_files_are_named(save, tmp_path):
    save(images=np.stack([IMAGES * np.nan, IMAGES, IMAGES * 0], axis=3), **FACTS)
    (tmp_path / "protocol.pdf").write_text("text")
    notes = notes_of(tmp_path)
    assert "left out: 1, 3" in notes and "protocol.pdf" in notes


def test_a_run_says_which_echoes_it_used(tmp_path, capsys):
    np.savez(path := tmp_path / "a.npz", images=IMAGES, **FACTS)
    assert main(["run", "dixon", "--data", str(path), "--first-echo", "3"]) == 0
    assert "Echoes 3 (7 ms) and 2 (4.4 ms) are used. Left out: 1 (1.8 ms)." in capsys.readouterr().err


def sidecar(path, **facts):
    path.with_name(f"{path.name}.json").write_text(json.dumps(facts))


def image(path, values, **facts):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.asarray(values, np.float32), np.eye(4)), f"{path}.nii")
    if facts:
        sidecar(path, **facts)


def echoes(pattern, values, timed=True, **facts):
    for echo, time in enumerate(TIMES):
        stated = {"EchoTime": time, "MagneticFieldStrength": 1.5} if timed else {}
        image(pattern.with_name(pattern.name.format(echo + 1)), values[..., echo], **stated | facts)


NAMES = [
    ("{0}_e{{}}", "{0}_e{{}}_ph"),
    ("{0}_5_e{{}}", "{0}_6_e{{}}_ph"),
    ("009_{0}_e{{}}", "010_{0}_e{{}}_ph"),
    ("{0}_mag_e{{}}", "{0}_phase_e{{}}"),
    ("mag_{0}_e{{}}", "phase_{0}_e{{}}"),
    ("sub-ph1_acq-{0}_echo-{{}}_part-mag_MEGRE", "sub-ph1_acq-{0}_echo-{{}}_part-phase_MEGRE"),
    ("sub-e1_acq-{0}_echo-{{}}_MEGRE", "sub-e1_acq-{0}_echo-{{}}_part-phase_MEGRE"),
]


@pytest.mark.parametrize("protocol", ["gre", "in_opp_phase", "Phase", "real_time", "mag_phase_3d", "ph2_te4"])
def test_a_protocol_may_have_any_name(tmp_path, protocol):
    for number, names in enumerate(NAMES):
        magnitude, phase = (tmp_path / str(number) / name.format(protocol) for name in names)
        echoes(magnitude, abs(IMAGES))
        echoes(phase, np.angle(IMAGES))
        for path in (magnitude.parent, *sorted(magnitude.parent.glob("*.nii"))[::5]):
            notes = notes_of(path)
            assert "next series number" in notes if number in (1, 2) else not notes


def test_runs_that_share_a_folder_each_keep_their_own_phase(tmp_path):
    runs = [("gre_e{}", "gre_e{}_ph"), ("gre_e{}a", "gre_e{}_pha"), ("gre_phase_e{}", "gre_phase_e{}_ph")]
    runs += [("gre_5_e{}", "gre_6_e{}_ph"), ("gre_7_e{}", "gre_8_e{}_ph")]
    for turn, (magnitude, phase) in enumerate(runs):
        echoes(tmp_path / magnitude, abs(IMAGES) * (turn + 1))
        echoes(tmp_path / phase, np.angle(IMAGES * np.exp(1j * turn)))
    for turn, names in enumerate(runs):
        for name in names:
            notes_of(tmp_path / f"{name.format(2)}.nii", IMAGES * (turn + 1) * np.exp(1j * turn))


@pytest.mark.parametrize(
    ("magnitude", "phase", "first", "second"),
    [
        ("sub-1_run-1_echo-{}_part-mag_MEGRE", "sub-1_run-2_echo-{}_part-phase_MEGRE", {}, {}),
        ("sub-01_echo-{}_part-mag_MEGRE", "sub-02_echo-{}_part-phase_MEGRE", {}, {}),
        ("liver1_mag_e{}", "liver2_phase_e{}", {}, {}),
        ("gre_run_1_e{}", "gre_run_2_e{}_ph", {}, {}),
        ("gre_e{}", "gre_e{}_pha", {"FlipAngle": 5}, {"FlipAngle": 10}),
        ("gre_e{}_ph", "gre_phase_e{}_ph", {}, {}),
        ("gre_1_e{}", "gre_2_e{}_ph", {"SeriesNumber": 5}, {"SeriesNumber": 8}),
        ("gre_5_e{}", "gre_6_e{}_ph", {"AcquisitionTime": "10:15:0.5"}, {"AcquisitionTime": "10:15:31.0"}),
        ("gre_e{}", "gre_e{}_ph", {"SeriesNumber": 5}, {"SeriesNumber": 8}),
        ("gre_e{}", "gre_e{}_ph", {}, {"EchoTime": 0.003}),
    ],
)
def test_parts_of_different_runs_are_never_paired(tmp_path, magnitude, phase, first, second):
    echoes(tmp_path / magnitude, abs(IMAGES), **first)
    echoes(tmp_path / phase, np.angle(IMAGES), **second)
    for path in (tmp_path, *tmp_path.glob("*.nii")):
        with pytest.raises(InputError, match=r"same run|different runs|both the phase"):
            load_scan(path)


def test_numbers_that_are_rounded_missing_or_text_show_no_other_run(tmp_path):
    echoes(tmp_path / "a_e{}", abs(IMAGES), FlipAngle=5, RepetitionTime=0.02)
    echoes(tmp_path / "a_e{}_ph", np.angle(IMAGES), FlipAngle="5.0001", RepetitionTime=np.nan)
    assert not notes_of(tmp_path)


def test_the_image_type_tells_the_parts_apart_where_names_do_not(tmp_path):
    began = {"AcquisitionTime": "10:15:00.002500"}
    echoes(tmp_path / "phase_5_e{}", abs(IMAGES), ImageType=["ORIGINAL", "M"], SeriesNumber=5, **began)
    with pytest.raises(InputError, match="magnitude only"):
        load_scan(tmp_path)
    echoes(tmp_path / "phase_6_e{}", np.angle(IMAGES), ImageType=["ORIGINAL", "P"], SeriesNumber=6, **began)
    assert not notes_of(tmp_path)


def test_sidecars_are_inherited_from_above_and_shared_by_the_parts(tmp_path, monkeypatch):
    root = tmp_path / "study"
    folder = root / "sub-01/ses-a/anat"
    for part, values in (("mag", abs(IMAGES)), ("phase", np.angle(IMAGES) + 4 * np.pi)):
        echoes(folder / f"sub-01_ses-a_echo-{{}}_part-{part}_MEGRE", values, timed=False)
    sidecar(tmp_path / "MEGRE", ImagingFrequency=60)
    sidecar(root / "MEGRE", MagneticFieldStrength=3, EchoTime=0.02)
    sidecar(root / "sub-01/sub-01_MEGRE", MagneticFieldStrength=1.5)
    sidecar(root / "sub-01/ses-a/sub-01_ses-a_part-phase_MEGRE", Units="rad")
    for other in ("sub-01_ses-a_T1w", "sub-01_ses-a_acq-x_MEGRE", "sub-02_MEGRE"):
        sidecar(folder.parent / other, MagneticFieldStrength=7)
    for echo, time in enumerate(TIMES, 1):
        sidecar(folder / f"sub-01_ses-a_echo-{echo}_MEGRE", EchoTime=time)
    assert not notes_of(folder)
    assert root / "MEGRE.json" in scan_files(folder)
    monkeypatch.chdir(folder)
    assert not notes_of(min(folder.glob("*.nii")).relative_to(folder))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_one_sidecar_may_serve_a_whole_scan(tmp_path, encoding):
    echoes(tmp_path / "liver_mag_e{}", abs(IMAGES), timed=False)
    echoes(tmp_path / "liver_phase_e{}", np.angle(IMAGES), timed=False)
    facts = {"EchoTime": TIMES, "MagneticFieldStrength": 1.5, "InstitutionName": "Hôpital général"}
    (tmp_path / "liver.json").write_text(json.dumps(facts, ensure_ascii=False), encoding)
    assert not notes_of(tmp_path)


@pytest.mark.parametrize(
    ("names", "facts"),
    [
        (["gre_e4"], {}),
        (["gre_e0"], {}),
        (["gre"], {}),
        (["gre_e4"], {"EchoTime": 0.007}),
        (["gre_e4"], {"EchoTime": 0.01, "ImageType": ["ORIGINAL", "T2_STAR"]}),
        (["gre_e4", "gre_e4_ph"], {"EchoTime": 0}),
        (["gre_e4", "gre_e4_ph"], {"EchoTime": 0.01, "ImageType": ["DERIVED", "B0"]}),
        (["gre_e4_ph"], {"EchoTime": 0.01, "Units": "Hz"}),
        (["gre_e4_real", "gre_e5_fieldmaphz"], {}),
    ],
)
def test_a_derived_map_is_left_out_and_named(tmp_path, names, facts):
    echoes(tmp_path / "gre_e{}", abs(IMAGES), ImageType=["ORIGINAL", "M"])
    echoes(tmp_path / "gre_e{}_ph", np.angle(IMAGES))
    for name in names:
        image(tmp_path / name, np.ones((5, 5, 2)), **facts)
    for path in (tmp_path, tmp_path / "gre_e1.nii"):
        notes = notes_of(path)
        assert all(f"{name}.nii" in notes for name in names)


def test_the_files_of_other_coils_are_named(tmp_path):
    for coil in ("cH1", "cH2"):
        echoes(tmp_path / f"gre_{coil}_e{{}}", abs(IMAGES))
        echoes(tmp_path / f"gre_{coil}_e{{}}_ph", np.angle(IMAGES))
    image(tmp_path / "localizer", np.ones((2, 2, 2)))
    notes = notes_of(tmp_path / "gre_cH1_e1.nii")
    assert "gre_cH2_e3_ph.nii" in notes and "localizer" not in notes


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0, 1), (-0.5, 0.5), (-40, 25), (-180, 180)])
def test_stated_radians_are_radians_whatever_their_range(tmp_path, low, high):
    phase = RANDOM.uniform(low, high, IMAGES.shape)
    echoes(tmp_path / "a_e{}", abs(IMAGES))
    echoes(tmp_path / "a_e{}_ph", phase, Units="rad")
    assert not notes_of(tmp_path, abs(IMAGES) * np.exp(1j * phase))


@pytest.mark.parametrize("units", ["arbitrary", "rad"])
def test_a_guessed_scale_is_noted(tmp_path, units):
    echoes(tmp_path / "a_e{}", abs(IMAGES))
    echoes(tmp_path / "a_e{}_ph", np.round(np.angle(IMAGES) * 4096 / np.pi), Units=units)
    assert "8192 is taken for one turn" in notes_of(tmp_path)


PREAMBLE = bytes(128) + b"DICM\x02\0\0\0UL"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("1.dcm", PREAMBLE),
        ("IM0001", PREAMBLE),
        ("MR.1.3.12.2.1107", PREAMBLE),
        ("old", b"\x08\0\x05\0\x0a\0\0\0ISO_IR 100"),
        ("PA0/ST0/SE1/IM1", PREAMBLE),
    ],
)
def test_dicom_goes_to_the_dixon_panel_which_says_how_to_convert_it(tmp_path, name, content):
    (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    (tmp_path / "README.TXT").write_text("A viewer is on the disc.")
    for path in (file, tmp_path):
        assert destination(path)[0] == "dixon"
        with pytest.raises(InputError, match=r"DICOM.*dcm2niix -o"):
            load_scan(path)


def test_a_stray_dicom_file_does_not_make_a_folder_a_scan(tmp_path):
    for name in ("a.png", "b.png", "c.png"):
        (tmp_path / name).write_bytes(b"picture")
    (tmp_path / "d.dcm").write_bytes(PREAMBLE)
    assert not holds_scan(tmp_path)
