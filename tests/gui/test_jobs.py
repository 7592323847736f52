import threading
import time
from types import SimpleNamespace

import pytest

from picasso_gui import progress
from picasso_gui.gui.jobs import Run, Runner


def wait_for(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def endless():
    while True:
        progress.report("Spinning", 0.5)
        time.sleep(0.001)


def test_a_new_job_cancels_the_last_and_drops_its_late_frames():
    gate, runner = threading.Event(), Runner("test")

    def slow():
        yield "early"
        gate.wait()
        yield "late"

    old = runner.start(slow)
    wait_for(lambda: old.count)
    new = runner.start(lambda: "ab")
    gate.set()
    runner.wait()
    assert (old.count, old.cancelled) == (1, True)
    assert [new[0], new[1], new.finished, new.cancelled] == ["a", "b", True, False]


def test_a_job_that_yields_nothing_reports_progress_and_can_be_cancelled():
    runner = Runner("test")
    run = runner.start(endless)
    wait_for(lambda: run.activity == ("Spinning", 0.5))
    runner.close()
    assert run.finished and run.cancelled and run.error is None


def test_any_exception_is_kept_for_the_window():
    def failing():
        yield 1
        raise RuntimeError("boom")

    runner = Runner("test")
    run = runner.start(failing)
    runner.wait()
    assert run.count == 1 and str(run.error) == "boom"


def test_over_budget_the_job_waits_for_the_viewer_and_old_frames_go():
    run = Run(lambda: (SimpleNamespace(number=number, nbytes=10) for number in range(100)), budget=50)
    worker = threading.Thread(target=run.execute)
    worker.start()
    wait_for(lambda: run.activity[0] == "Waiting for playback")
    assert (run.first, run.count) == (0, 6)
    for number in range(100):
        run.need_from(number)
        wait_for(lambda number=number: run.count > number)
        assert run[number].number == number
        assert run.count - run.first <= 6
    worker.join()


@pytest.mark.parametrize("cancelled", [False, True])
def test_only_a_job_that_is_still_wanted_reports_its_error(monkeypatch, cancelled):
    noted = []
    monkeypatch.setattr("picasso_gui.gui.error_reporting.note", noted.append)

    def job():
        if cancelled:
            run.cancel()
        raise RuntimeError("The pool is closed.")

    run = Run(job)
    run.execute()
    assert run.finished and noted == ([] if cancelled else [run.error])
