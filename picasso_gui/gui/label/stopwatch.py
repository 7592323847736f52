"""How long a question has been in view."""

from time import perf_counter

TOO_SOON = 0.15
"""Seconds. Nobody sees and judges a picture faster, so an earlier press was meant for the last one."""


class Stopwatch:
    def __init__(self) -> None:
        self._earlier = 0.0
        self._since: float | None = None

    @property
    def running(self) -> bool:
        return self._since is not None

    @property
    def settled(self) -> bool:
        return self._lap() >= TOO_SOON

    @property
    def seconds(self) -> float:
        return self._earlier + self._lap()

    def start(self) -> None:
        self._since = perf_counter()

    def pause(self) -> None:
        self._earlier, self._since = self.seconds, None

    def _lap(self) -> float:
        return 0.0 if self._since is None else perf_counter() - self._since
