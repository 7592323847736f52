import json
import subprocess
import sys

import numpy as np
import pytest

from picasso_gui.errors import InputError
from picasso_gui.experiments.compress import EXPERIMENT, CompressParameters, originals, outputs, summary
from picasso_gui.experiments.compress.codes import Drawing, decode, dequantise, distortions, encode, quantise
from picasso_gui.experiments.presets import load_preset
from picasso_gui.experiments.results import run_to_end
from tests.paths import ROOT

PRESET = ROOT / "resources/presets/perceptual-compression.json"


def test_another_process_decodes_from_the_seed_and_the_answers_alone():
    original = Drawing(2, (0.81, 0.07, 0.55, 0.32))
    code = encode(original, 7, [False] * 45)
    program = (
        "import json; from picasso_gui.experiments.compress.codes import decode; "
        f"print(json.dumps(decode(7, '{code}')))"
    )
    family, values = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert (len(code), family) == (45, 2)
    # Five answers leave one family of six, and ten more for each value leave a cell of 2⁻¹⁰.
    assert values == pytest.approx(original.values, abs=2**-11)
    assert distortions([decode(8, code)], [original])[0] > 0.1


@pytest.mark.parametrize("values", [(0, 1, 0.5, 0.25), (0.3, 0.999, 0.001, 0.6)])
@pytest.mark.parametrize("family", range(6))
def test_the_quantiser_gives_the_middle_of_the_cell(family, values):
    decoded = dequantise(quantise(Drawing(family, values), [False] * 15))
    assert decoded == (family, tuple((min(int(8 * value), 7) + 0.5) / 8 for value in values))
    one_slip_in_three = [place % 3 == family % 3 for place in range(45)]
    assert dequantise(quantise(Drawing(family, values), one_slip_in_three, 3), 3) == decoded


def test_any_one_wrong_answer_is_made_good():
    original = originals()[9]
    codes = [encode(original, 1, np.arange(64) == place, 0.05) for place in range(40)]
    assert distortions([decode(1, code, 0.05) for code in codes], [original] * 40).max() < 0.01


def test_without_errors_the_quantiser_leads_by_two_bits():
    answers, quantiser, _ = run_to_end("compress", CompressParameters(error=0, bits=32)).curves
    assert answers[5:] == pytest.approx(quantiser[3:-2])
    assert (quantiser[3:] < answers[3:]).all()


def test_the_preset_beats_both_quantisers_and_its_code_decodes():
    panel, parameters = load_preset(PRESET)
    frame = run_to_end(panel, parameters)
    result = summary(frame)
    assert (
        result["distortion_answers"] < result["distortion_tripled"] / 2 < result["distortion_quantiser"] / 4
    )
    original = originals()[parameters.picture - 1]
    assert result["code"] == encode(original, parameters.seed, frame.flipped, parameters.error)
    assert distortions([decode(result["seed"], result["code"], parameters.error)], [original])[0] < 0.1
    assert dict(outputs(frame))["distortion.csv"].count(b"\n") == parameters.bits + 2


@pytest.mark.parametrize(("code", "error"), [("012", 0), ("0" * 65, 0), ("01", 0.5)])
def test_bad_codes_are_refused(code, error):
    with pytest.raises(InputError):
        decode(0, code, error)


def test_a_run_with_no_screen_draws_nothing_and_gives_the_same_results():
    parameters = CompressParameters(bits=9)
    *_, drawn = EXPERIMENT.frames(parameters)
    undrawn = run_to_end("compress", parameters)
    assert EXPERIMENT.summary(undrawn) == EXPERIMENT.summary(drawn)
    assert list(EXPERIMENT.outputs(undrawn)) == list(EXPERIMENT.outputs(drawn))
    assert all(portrait.pixels is None for portrait in undrawn.portraits + undrawn.question)
