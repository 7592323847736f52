"""Items made ready for the screen, ahead of need where that is possible. Safe to use from any thread."""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QImage

from picasso_gui.errors import InputError, explain
from picasso_gui.files.collections.catalogue import Catalogue
from picasso_gui.gui.widgets.pixels import rgb_image

_MEMORY = 256 * 2**20
_FEWEST_KEPT = 32
_SLOW = 0.005
_PROFILE_BARS = 24
_PROFILE_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Face:
    item: int
    name: str
    picture: QImage | None
    profile: tuple[float, ...] = ()
    """For an item with no picture: its first features against the collection's, from −1 to 1."""
    fault: str = ""
    """Why its picture cannot be shown. Nobody may be asked about such an item."""


class Gallery:
    def __init__(self, catalogue: Catalogue, side: int) -> None:
        self._catalogue, self._side = catalogue, side
        self.is_slow = False
        """Whether a picture has taken long enough to be worth preparing ahead."""
        self._room = max(_MEMORY // (4 * side * side), _FEWEST_KEPT)
        self._faces: dict[int, Future[Face]] = {}
        """The one used longest ago comes first."""
        self._lock = threading.Lock()
        self._now = ThreadPoolExecutor(4, "picasso-pictures")
        self._ahead = ThreadPoolExecutor(2, "picasso-pictures-ahead")

    def faces(self, items: Iterable[int]) -> tuple[Face, ...]:
        """Wait for these. They go before everything that was only expected."""
        with self._lock:
            self._drop_waiting()
            wanted = [self._request(item, self._now) for item in items]
        return tuple(face.result() for face in wanted)

    def expect(self, item: int) -> None:
        """Prepare this in the background. The next call of `faces` cancels it if it has not begun."""
        with self._lock:
            self._request(item, self._ahead)

    def close(self) -> None:
        for pool in (self._ahead, self._now):
            pool.shutdown(cancel_futures=True)

    def _drop_waiting(self) -> None:
        self._faces = {item: face for item, face in self._faces.items() if not face.cancel()}

    def _request(self, item: int, pool: ThreadPoolExecutor) -> Future[Face]:
        face = self._faces.pop(item) if item in self._faces else pool.submit(self._make, item)
        self._faces[item] = face
        if len(self._faces) > self._room:
            del self._faces[next(iter(self._faces))]
        return face

    def _make(self, item: int) -> Face:
        name = str(self._catalogue.names[item])
        start = time.perf_counter()
        try:
            pixels = self._catalogue.picture(item, self._side)
        except (InputError, OSError) as error:
            return Face(item, name, None, fault=explain(error))
        self.is_slow |= time.perf_counter() - start > _SLOW
        if pixels is None and self._catalogue.features is None:
            return Face(item, name, None, fault=f"{name} cannot be read any more.")
        if pixels is None:
            return Face(item, name, None, self._profile(item))
        return Face(item, name, rgb_image(pixels))

    def _profile(self, item: int) -> tuple[float, ...]:
        if self._catalogue.features is None:
            return ()
        features = self._catalogue.features[:, :_PROFILE_BARS]
        sample = features[:: len(features) // _PROFILE_SAMPLE + 1].astype(float)
        spread = sample.std(axis=0)
        scores = (features[item] - sample.mean(axis=0)) / np.where(spread > 0, spread, 1)
        return tuple(np.clip(scores / 2.5, -1, 1).tolist())
