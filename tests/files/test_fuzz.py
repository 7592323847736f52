"""Each spoilt preset or journal either opens or raises InputError."""

import json
import random
import re
from collections import Counter
from contextlib import closing

import pytest

from picasso_gui import InputError
from picasso_gui.experiments import PANELS, parameters_of
from picasso_gui.experiments.presets import load_preset, preset_bytes
from picasso_gui.experiments.shapes.journal import FORMAT, journal_values
from picasso_gui.files.journal import Journal, read_journal

ODD = [
    *("null", "true", "-1", "0", "0.5", "1e308", "1e999", "NaN", "-Infinity", '"NaN"', "9" * 400, "9" * 5000),
    *('""', '"a\\u0000b"', '"\\ud800"', '"\\udcff"', '"~nobody/x"', f'"{"x" * 5000}"', '"=1+1"', "[]", "{}"),
    *("[null]", "[[1, NaN]]", "[{}]", '{"\\ud800": 1}', '[{"kind": []}]'),
    *("[" * depth + "]" * depth for depth in (300, 900, 100_000)),
    '{"a":' * 900 + "1" + "}" * 900,
]


def spoilt(value):
    """JSON texts in which one part, at any depth, is replaced by each odd value."""
    yield from ODD
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        marked = value.copy()
        marked[key] = "@"
        before, after = json.dumps(marked).split('"@"')
        yield from (before + text + after for text in spoilt(value[key]))


def garbled(content, count=100):
    rng = random.Random(0)
    for _ in range(count):
        start = rng.randrange(len(content))
        yield (
            content[:start]
            + rng.randbytes(rng.randrange(3))
            + content[start + rng.choice([0, 1, 9, 10**6]) :]
        )


def check(path, contents, read):
    outcomes = Counter()
    for content in contents:
        path.unlink(missing_ok=True)  # ext4 writes a truncated file to the disk at once, but not a new one.
        path.write_bytes(content)
        try:
            read(path)
            outcomes["opened"] += 1
        except InputError as error:
            outcomes["explained" if path.name in str(error) else str(error)] += 1
        except Exception as error:
            outcomes[re.sub(r"(.)\1{9,}", r"\1…", repr(error))[:200]] += 1
    assert outcomes.keys() == {"opened", "explained"}, "\n".join(map(ascii, outcomes))


@pytest.mark.parametrize("panel", PANELS)
def test_presets(tmp_path, panel):
    def open_and_save(path):
        name, parameters = load_preset(path)
        assert all(b"\0" not in bytes(file) for file in parameters.paths().values())
        assert json.loads(preset_bytes(name, parameters, tmp_path))["panel"] == panel

    whole = preset_bytes(panel, parameters_of(panel)(), tmp_path)
    check(tmp_path / "a.json", [*map(str.encode, spoilt(json.loads(whole))), *garbled(whole)], open_and_save)


def test_a_preset_that_is_no_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(InputError, match="Check the path"):
            load_preset(path)


def append_to(path):
    journal, before = Journal.reopen(path, FORMAT)
    with closing(journal):
        journal.append({"n": 1})
    records = read_journal(path, FORMAT).records
    assert len(records) > len(before.records)
    assert records[-1][1] == {"n": 1}


@pytest.mark.parametrize("read", [append_to, journal_values])
def test_journals(tmp_path, monkeypatch, read):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    header = {"format": FORMAT.name, "version": 1, "data": "."}
    turn = [1, 0, 0, 0, 1, 0, 0, 0, 1]
    answer = {"event": "agree", "shape": "a", "rotation": turn, "like": {"b": turn}, "up": "z"}
    records = [header, answer, {"event": "undo"}, answer]
    lines = [json.dumps(record) for record in records]
    texts = [[*lines[:k], text, *lines[k + 1 :]] for k in (0, 2, 3) for text in spoilt(records[k])]
    contents = [*("\n".join(text).encode() for text in texts), *garbled("\n".join(lines).encode())]
    check(tmp_path / "a.jsonl", contents, read)
