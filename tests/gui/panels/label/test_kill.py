import csv
import os
import shutil
import subprocess
import sys
import time

import pytest

from picasso_gui.experiments.label_session.file_format import read_session

COMMAND = [sys.executable, "-m", "picasso_gui"]
pytestmark = pytest.mark.skipif(not shutil.which("xdotool"), reason="xdotool presses the keys")


def saved(session):
    lines = session.read_bytes().split(b"\n")[:-1] if session.exists() else []
    return sum(b'"event": "answer"' in line for line in lines)


def answer_then_kill(session, keys):
    process = subprocess.Popen([*COMMAND, "label", "--session", session], env=os.environ)
    try:
        find = ["xdotool", "search", "--sync", "--onlyvisible", "--all", "--pid", str(process.pid)]
        window = subprocess.check_output([*find, "--name", "picasso-gui"], text=True, timeout=60).split()[0]
        deadline = time.monotonic() + 60
        for count, key in enumerate(keys, saved(session)):
            # A press that comes before the question is ready is ignored, so it is made again.
            while saved(session) == count:
                assert time.monotonic() < deadline
                subprocess.run(["xdotool", "windowfocus", window, "key", key], check=True)
                patience = time.monotonic() + 0.25
                while saved(session) == count and time.monotonic() < patience:
                    time.sleep(0.002)
    finally:
        process.kill()
        process.wait()


def test_every_answer_outlives_a_kill_and_the_session_goes_on(qapp, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    session, table = tmp_path / "session.jsonl", tmp_path / "answers.csv"
    answer_then_kill(session, ["Left", "Right", "Right"])
    with session.open("ab") as file:
        file.write(b'{"event": "ans')
    answer_then_kill(session, ["Left", "Right"])
    answers = list(read_session(session).in_force.values())
    assert [answer.position for answer in answers] == [0, 1, 1, 0, 1]
    assert all(answer.response_time >= 0.15 for answer in answers)
    subprocess.run([*COMMAND, "export", session, table], check=True)
    rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert [row["winner"] == row["right"] for row in rows] == [False, True, True, False, True]
