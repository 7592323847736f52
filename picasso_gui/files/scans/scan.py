"""A multi-echo MRI scan, whichever file it came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Complexes
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.reading import MAX_FILE_BYTES, require_at_most
from picasso_gui.notes import ranges

_SHORTEST_ECHO, _LONGEST_ECHO = 5e-5, 0.1
WEAKEST_FIELD, STRONGEST_FIELD = 0.02, 12


class ScanError(InputError):
    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name
        """The argument of `load_scan` that mends it."""


@dataclass(frozen=True, eq=False)
class RawScan:
    """What the files say, which may be too little."""

    images: Complexes
    echo_times: Sequence[float] = ()
    field_strength: float | None = None
    voxel_size: Sequence[float] = ()
    header: Any = None
    notes: tuple[str, ...] = ()
    precession: Literal["auto", "clockwise"] = "auto"


@dataclass(frozen=True, eq=False)
class Scan:
    images: Complexes
    """(x, y, z, echo), with the coils combined."""
    echo_times: tuple[float, ...]
    """In seconds."""
    field_strength: float
    """In tesla."""
    voxel_size: tuple[float, float, float]
    """In millimetres."""
    header: Any = None
    """The NIfTI header, if there was one."""
    notes: tuple[str, ...] = ()
    precession: Literal["auto", "clockwise"] = "auto"
    """Images whose file states the sign of their phase are made clockwise. For others it is inferred."""


def completed(
    raw: RawScan,
    echo_times: Sequence[float] | None,
    field_strength: float | None,
    voxel_size: Sequence[float] | None,
) -> Scan:
    """Values that are given take the place of the file's."""
    times = _checked_times(raw.echo_times if echo_times is None else echo_times, raw.images.shape[-1])
    field = raw.field_strength if field_strength is None else field_strength
    if field is None:
        raise ScanError("The scan does not state its field strength. Give it in tesla.", "field_strength")
    if not WEAKEST_FIELD <= field <= STRONGEST_FIELD:
        usual = f"from {WEAKEST_FIELD} to {STRONGEST_FIELD}"
        raise ScanError(f"The field strength is {field:g}. Give it in tesla, {usual}.", "field_strength")
    if voxel_size is None and not len(raw.voxel_size):
        note = "The scan does not state its voxel size, so 1.5 × 1.5 × 5 mm is assumed."
        raw = replace(raw, voxel_size=(1.5, 1.5, 5), notes=(*raw.notes, note))
    size = [float(side) for side in (raw.voxel_size if voxel_size is None else voxel_size)]
    if len(size) != 3 or not all(0 < side < math.inf for side in size):
        raise ScanError(f"The voxel size is {size}. Give three lengths above 0, in mm.", "voxel_size")
    return Scan(
        raw.images, times, float(field), (size[0], size[1], size[2]), raw.header, raw.notes, raw.precession
    )


def _checked_times(times: Sequence[float], echoes: int) -> tuple[float, ...]:
    listed = ", ".join(f"{time * 1000:g}" for time in times[:8])
    if not len(times):
        fault = f"The scan does not state its echo times. Give all {echoes}."
    elif len(times) != echoes:
        fault = f"There are {echoes} echoes but {len(times)} echo times. Give one time for each echo."
    elif not all(0 < time < math.inf for time in times):
        fault = f"The echo times are {listed} ms. Give times above 0."
    elif min(times) > _LONGEST_ECHO:
        fault = (
            f"Echo times of {listed} ms are too long, so the unit is wrong: "
            "files and Python calls take seconds, the form and flags milliseconds."
        )
    elif max(times) < _SHORTEST_ECHO:
        fault = (
            f"Echo times of {listed} ms are too short, so the unit is wrong: "
            "the form and flags take milliseconds, files and Python calls seconds."
        )
    else:
        return tuple(map(float, times))
    raise ScanError(fault, "echo_times")


def require_room(size: int) -> None:
    """Before reading `size` bytes of images, which are held about three times on the way in."""
    require_at_most(size, MAX_FILE_BYTES, "bytes of images")
    require_memory(3 * size, "This scan", "Save fewer slices, coils or echoes.")


def require_echoes(count: int) -> None:
    if count < 2:
        raise InputError("There is only one echo, and water and fat take two. Export every echo.")


def magnitude_only(detail: str) -> InputError:
    return InputError(f"This scan is magnitude only: {detail}. Water and fat need the phase; export it too.")


def combined(images: NDArray[Any], *, conjugate: bool = False) -> tuple[Complexes, tuple[str, ...]]:
    """From (x, y, z, coil, echo) to (x, y, z, echo), with notes on what was done."""
    *shape, coils, echoes = images.shape
    require_echoes(echoes)
    notes = list[str]()
    if coils > 1:
        images, notes = _live_coils(images)
    result = np.empty((*shape, echoes), np.complex64)
    missing, has_phase, has_signal = 0, False, False
    for z in progress.track("Preparing slices", range(shape[2])):
        plane = images[:, :, z].astype(np.complex64)
        broken = ~np.isfinite(plane).all(axis=(2, 3))
        plane[broken] = 0
        missing += int(broken.sum())
        has_phase, has_signal = has_phase or bool(plane.imag.any()), has_signal or bool(plane.any())
        plane = plane[:, :, 0] if plane.shape[2] == 1 else _one_coil(plane)
        result[:, :, z] = plane.conj() if conjugate else plane
    if not has_signal:
        raise InputError("The images hold no signal. Export them again.")
    if not has_phase:
        raise magnitude_only("its values have no imaginary part")
    if missing:
        notes.append(f"{missing:,} voxels hold NaN or ∞ and are left empty.")
    return result, tuple(notes)


def _live_coils(images: NDArray[Any]) -> tuple[NDArray[Any], list[str]]:
    """A coil that is all NaN would otherwise empty every voxel."""
    dead = np.ones(images.shape[3], bool)
    for z in range(images.shape[2]):
        if dead.any():
            plane = images[:, :, z]
            dead &= ~(np.isfinite(plane) & (plane != 0)).any(axis=(0, 1, 3))
    notes = [f"{(~dead).sum()} coils are combined."] * int((~dead).sum() > 1)
    if dead.all() or not dead.any():
        return images, notes
    numbers = ranges((np.flatnonzero(dead) + 1).tolist())
    return images[:, :, :, ~dead], [*notes, f"Coils with no signal are left out: {numbers}."]


def _one_coil(plane: Complexes) -> Complexes:
    """Weigh all echoes of a voxel alike, by the leading singular vector of its coil × echo matrix.

    That vector's own phase is arbitrary, so it is tied to one virtual coil, which keeps it smooth.
    """
    scaled = plane / (np.abs(plane).max() or 1)
    strongest = (np.abs(scaled) ** 2).sum(axis=2).argmax(axis=-1)
    weights = np.take_along_axis(scaled, strongest[..., None, None], axis=-1)[..., 0]
    for _ in range(2):
        echoes = np.einsum("xyc,xyce->xye", _unit(weights).conj(), scaled)
        weights = np.einsum("xyce,xye->xyc", scaled, echoes.conj())
    flat = weights.reshape(-1, weights.shape[-1])
    virtual = np.linalg.eigh(flat.T @ flat.conj())[1][:, -1]
    weights = _unit(weights) * np.exp(-1j * np.angle(weights @ virtual.conj()))[..., None]
    result: Complexes = np.einsum("xyc,xyce->xye", weights.conj(), plane)
    return result


def _unit(vectors: Complexes) -> Complexes:
    result: Complexes = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
    return result
