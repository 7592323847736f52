"""Making a film in a process of its own: Qt draws only on a main thread, and the window needs ours."""

import multiprocessing
import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from picasso_gui import progress
from picasso_gui.errors import InputError, explain
from picasso_gui.files.writing import write_whole
from picasso_gui.gui.tools.export.film import Film, film_bytes
from picasso_gui.process import configure_process

_GRACE = 0.3
"""Seconds that a cancelled process has to end by itself."""


def render_in_process(film: Film, out: Path) -> None:
    """Any thread may call it. It reports the process's progress, and ends the process when cancelled."""
    film.check(out)
    context = multiprocessing.get_context("spawn")
    inbox, outbox = context.Pipe(duplex=False)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        child = context.Process(target=_work, args=(film, out.suffix, Path(scratch), outbox))
        child.start()
        outbox.close()
        try:
            content = _follow(inbox)
        finally:
            inbox.close()
            child.join(_GRACE)
            child.kill()
            child.join()
    write_whole(out, content, inputs=film.inputs())


def _follow(inbox: Any) -> bytes:
    news: Any = ("Starting", None)
    while isinstance(news, tuple):
        progress.report(*news)
        try:
            news = inbox.recv() if inbox.poll(0.05) else news
        except EOFError:
            news = "Drawing stopped early, perhaps for lack of memory. Nothing was written."
    if isinstance(news, str):
        raise InputError(news)
    return bytes(news)


def _work(film: Film, suffix: str, scratch: Path, outbox: Any) -> None:
    """Sends progress as tuples, and then the file as bytes or a failure as text."""
    configure_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def tell(*news: object) -> None:
        try:
            outbox.send(news)
        except OSError:
            sys.exit()

    result: bytes | str
    try:
        with progress.watched_by(tell):
            result = film_bytes(film, suffix, scratch)
    except Exception as error:
        result = explain(error)
    with suppress(OSError):
        outbox.send(result)
