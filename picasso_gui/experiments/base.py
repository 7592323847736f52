"""The contract between an algorithm and everything that shows it."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from picasso_gui.experiments.parameters import Parameters


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """One moment of a run, complete in itself, since any frame may be the first one shown.

    What all frames of a run share belongs in one nested object, so that it is kept once.
    """

    caption: str
    """One line that says what is on screen."""
    notes: tuple[str, ...] = ()
    """What the user should know about the input, such as files that were skipped."""

    @property
    def nbytes(self) -> int:
        return 1000 + sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))


P = TypeVar("P", bound=Parameters)
F = TypeVar("F", bound=Frame)


@dataclass(frozen=True)
class Experiment(Generic[P, F]):
    parameters: type[P]
    frames: Callable[[P], Iterator[F]]
    summary: Callable[[F], dict[str, object]]
    """The result so far, as plain JSON values."""
    outputs: Callable[[F], Iterator[tuple[str, bytes]]]
    """The name and content of each file that an export writes."""
    pace: float
    """Frames a second at normal speed."""
    trial: Callable[[P], Mapping[str, Any]] | None = None
    """For sweeps: the numbers and curves of a whole run, with no drawing work. Else the summary serves."""
    undrawn: Callable[[P], Iterator[F]] | None = None
    """The frames without what only a screen needs, where that is much quicker."""

    def last_frame(self, parameters: P) -> F:
        """For its summary and outputs."""
        return deque((self.undrawn or self.frames)(parameters), maxlen=1)[0]


def fingerprint(path: Path) -> tuple[tuple[str, int, int], ...]:
    """Changes when a file, or any file in a folder, does: a key for keeping loaded data between runs."""
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else filter(Path.exists, [path])
    return tuple((str(file), (status := file.stat()).st_mtime_ns, status.st_size) for file in files)
