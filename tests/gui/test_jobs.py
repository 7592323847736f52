import threading
import time
from types import SimpleNamespace

import pytest

from picasso_gui import InputError, progress
from picasso_gui.gui.jobs import Job, Run
from picasso_gui.progress import yield_gil


def wait_for(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def endless():
    while True:
        progress.report("Spinning", 0.5)
        time.sleep(0.001)


def test_a_new_job_cancels_the_last_and_drops_its_late_frames(qapp):
    gate, job = threading.Event(), Job("test", qapp)

    def slow():
        yield "early"
        gate.wait()
        yield "late"

    old = job.stream(slow)
    wait_for(lambda: old.count)
    new = job.stream(lambda: "ab")
    gate.set()
    job.wait()
    assert (old.count, old.cancelled) == (1, True)
    assert [new[0], new[1], new.finished, new.cancelled] == ["a", "b", True, False]


def test_a_job_that_yields_nothing_reports_progress_and_can_be_cancelled(qapp):
    job = Job("test", qapp)
    run = job.stream(endless)
    wait_for(lambda: run.activity == ("Spinning", 0.5))
    job.close()
    assert run.finished and run.cancelled and run.error is None


def test_any_exception_is_kept_for_the_window(qapp):
    def failing():
        yield 1
        raise RuntimeError("boom")

    job = Job("test", qapp)
    run = job.stream(failing)
    job.wait()
    assert run.count == 1 and str(run.error) == "boom"


def test_over_budget_the_job_waits_for_the_viewer_and_old_frames_go():
    run = Run(lambda: (SimpleNamespace(number=number, nbytes=10) for number in range(100)), budget=50)
    worker = threading.Thread(target=run.execute)
    worker.start()
    wait_for(lambda: run.activity[0] == "Waiting for playback")
    assert (run.first, run.count) == (0, 6)
    for number in range(100):
        run.allow_dropping_before(number)
        wait_for(lambda number=number: run.count > number)
        assert run[number].number == number
        assert run.count - run.first <= 6
    worker.join()


@pytest.mark.parametrize("cancelled", [False, True])
def test_only_a_job_that_is_still_wanted_reports_its_error(monkeypatch, cancelled):
    noted = []
    monkeypatch.setattr("picasso_gui.gui.error_reporting.report", noted.append)

    def job():
        if cancelled:
            run.cancel()
        raise RuntimeError("The pool is closed.")

    run = Run(job)
    run.execute()
    assert run.finished and noted == ([] if cancelled else [run.error])


@pytest.mark.parametrize("in_order", [False, True])
def test_no_result_arrives_after_cancel_even_if_the_work_had_ended(qapp, qtbot, in_order):
    job, results = Job("test", qapp, in_order=in_order), []
    job.start(lambda: "stale", results.append)
    job.wait()
    job.cancel()
    job.start(lambda: "fresh", results.append)
    qtbot.waitUntil(lambda: job.run is None)
    assert results == ["fresh"]


def test_queued_work_runs_in_order_and_to_its_end_whatever_is_cancelled(qapp, qtbot):
    job, gate, written, results = Job("test", qapp, in_order=True), threading.Event(), [], []
    job.start(gate.wait)
    for number in range(4):
        job.start(lambda n=number: written.append(n) or n, results.append, always=number == 2)
    job.cancel()
    gate.set()
    qtbot.waitUntil(lambda: job.run is None)
    job.start(lambda: written.append("last"))
    job.close()
    assert (written, results) == ([0, 1, 2, 3, "last"], [2])


def test_bad_input_that_nobody_handles_reaches_the_exception_hook(qapp, qtbot):
    def refuse():
        raise InputError("Choose another file.")

    job = Job("test", qapp)
    with qtbot.captureExceptions() as caught:
        job.start(refuse)
        qtbot.waitUntil(lambda: bool(caught))
    assert str(caught[0][1]) == "Choose another file."


def test_a_reader_sleeps_only_inside_a_job(qapp, monkeypatch):
    sleeps, job = [], Job("test", qapp)
    monkeypatch.setattr(time, "sleep", sleeps.append)
    yield_gil("Reading")
    assert not sleeps
    job.start(lambda: yield_gil("Reading"))
    job.wait()
    job.close()
    yield_gil("Reading")
    assert len(sleeps) == 1
