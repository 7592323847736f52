"""The Dixon experiment: water and fat from a phantom or the user's scan, and the explanation of one voxel."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from picasso_gui.experiments.base import Experiment, Frame, PathInfo, PathRule, fingerprint
from picasso_gui.experiments.dixon.parameters import DixonParameters
from picasso_gui.experiments.dixon.study import DixonStudy, PackedChoice, SliceResult, study_of
from picasso_gui.experiments.explanation import Explanation, NumberRow, term
from picasso_gui.files.scans import SUFFIXES, holds_scan, map_files, scan_files
from picasso_gui.files.scans.nifti_series import is_nifti
from picasso_gui.notes import count_of
from picasso_gui.ppm.dixon.block_solver import take_chosen
from picasso_gui.ppm.dixon.confidence import doubt_notes
from picasso_gui.ppm.solver import Stop

PURPOSE = "For research and teaching, not for diagnosis."
_MAX_FILES_TRIED = 5
"""A folder of point clouds may hold thousands of .npz files, each of which could be a scan."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DixonFrame(Frame):
    study: DixonStudy
    state: PackedChoice
    trend: tuple[float, ...]
    """For each frame so far, the fraction swapped or, with no ground truth, that takes candidate 2."""
    parameters: DixonParameters
    reversed: bool
    stop: Stop | None
    """Set once the solver has finished."""
    doubtful: float | None
    """The fraction of the signal with low confidence. Set for the solver's result and for the last edit."""
    is_last: bool

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.state.bits.nbytes


def frames(parameters: DixonParameters) -> Iterator[DixonFrame]:
    # Reversing the precession solves afresh, so only the edits after the last reversal apply.
    reversals = [place for place, edit in enumerate(parameters.edits) if edit.action == "reverse"]
    edits, reverse = parameters.edits[max(reversals, default=-1) + 1 :], len(reversals) % 2 == 1
    version = parameters.data and tuple(map(fingerprint, scan_files(parameters.data)))
    study = study_of(parameters.changed(edits=(), export_as="nifti"), version, reverse)
    trend = list[float]()

    def frame(title: str, state: PackedChoice, stop: Stop | None = None, is_last: bool = False) -> DixonFrame:
        trend.append(state.fatty if state.swapped is None else state.swapped)
        verdict = "takes candidate 2" if state.swapped is None else "is swapped"
        if reverse:
            title += ", precession reversed"
        # Confidence takes further solves, so compute it here and not on the GUI thread.
        doubtful = (
            study.doubtful_fraction(state) if stop and (is_last or state is study.steps[-1].state) else None
        )
        doubts = doubt_notes(doubtful or 0)
        warning = f"; {doubtful:.0%} is doubtful" if doubts else ""
        return DixonFrame(
            caption=f"{title}: {trend[-1]:.2%} of the tissue {verdict}{warning}",
            notes=(*doubts, *study.scan.notes),
            study=study,
            state=state,
            trend=tuple(trend),
            parameters=parameters,
            reversed=reverse,
            stop=stop,
            doubtful=doubtful,
            is_last=is_last,
        )

    yield frame("Before solving, with candidate 1 everywhere", study.start)
    for step in study.steps:
        title = f"Step {step.number}, {step.stop or f'deciding on {step.regions:,} regions'}"
        yield frame(title, step.state, step.stop, step is study.steps[-1] and not edits)
    for count, state in enumerate(study.after(edits), 1):
        title = f"With your {count_of(count, 'edit')}"
        yield frame(title, state, study.steps[-1].stop, count == len(edits))


def summary(frame: DixonFrame) -> dict[str, object]:
    scan, swapped = frame.study.scan, frame.state.swapped
    return {
        "shape": frame.study.shape,
        "echo_times_ms": [round(time * 1000, 6) for time in scan.echo_times],
        "field_strength_tesla": scan.field_strength,
        "voxel_size_mm": scan.voxel_size,
        "precession_reversed": frame.reversed,
        "conjugated": frame.study.problem.is_conjugated,
        "edits": len(frame.parameters.edits),
        "stop": frame.stop,
        "fattier_candidate_share": frame.state.fatty,
        "doubtful_share": frame.doubtful,
        **({} if swapped is None else {"swapped_share": swapped}),
        "purpose": PURPOSE,
    }


def outputs(frame: DixonFrame) -> Iterator[tuple[str, bytes]]:
    study = frame.study
    result = study.problem.separate(study.choice(frame.state))
    maps = {"water": result.water, "fat": result.fat, "fat_fraction": result.fat_fraction}
    if result.r2star is not None:
        maps |= {"field_map": result.field_map, "r2star": result.r2star}
    if study.truth is None:
        maps["confidence"] = result.confidence
    yield from map_files(maps, study.scan, as_nifti=frame.parameters.export_as == "nifti")


_RULE = r"J = \sum_{j} |P - P_j|^2 = 2n - 2R \cos(\phi - \theta)"
_MAX_SEARCH_SIDE = 128
"""`boundary_voxel` subsamples a larger slice to about this many voxels along each side."""


def boundary_voxel(shown: SliceResult) -> tuple[int, int]:
    """Find a bright voxel between water and fat, where taking candidate 1 everywhere makes the phase jump."""
    stride = max(shown.tissue.shape) // _MAX_SEARCH_SIDE + 1
    candidates, light = shown.candidates[::stride, ::stride], shown.light[::stride, ::stride]
    first = candidates[..., 0] * light
    around = sum(np.roll(first, shift, axis) for shift in (-1, 1) for axis in (0, 1))
    gain = light * ((candidates[..., 1] - candidates[..., 0]) * np.conj(around)).real
    x, y = np.unravel_index(np.where(light > 0, gain, -np.inf).argmax(), gain.shape)
    return int(x) * stride, int(y) * stride


def explain_voxel(study: DixonStudy, shown: SliceResult, voxel: tuple[int, int, int]) -> Explanation:
    """Work out both candidates' smoothness cost (Zhang et al., 2017) over the eight in-plane neighbours."""
    x, y, _ = voxel
    if not shown.tissue[x, y]:
        return Explanation(f"Voxel ({x}, {y}) is background, so there is nothing to choose.", (_RULE,))
    near = np.s_[max(x - 1, 0) : x + 2, max(y - 1, 0) : y + 2]
    own, taken = shown.candidates[x, y].astype(complex), int(shown.choice[x, y])
    phasors = take_chosen(shown.candidates[near], shown.choice[near])[shown.tissue[near]].astype(complex)
    n, total = len(phasors) - 1, phasors.sum() - own[taken]
    jumps = np.maximum(2 * n - 2 * (own * total.conj()).real, 0).round(4)
    phases, problem = np.angle(own, deg=True), study.problem
    fractions = problem.model.find_candidates(problem.images[voxel] / problem.magnitude[voxel]).fat_fractions
    verdict = "the smoother" if jumps[taken] <= jumps[1 - taken] else "the rougher"
    phase, around = term(phases[taken]).strip("()"), np.angle(total, deg=True)
    angles = rf"{phase}^\circ {'+' if around < 0 else '-'} {term(abs(around))}^\circ"
    return Explanation(
        f"Voxel ({x}, {y}) takes candidate {taken + 1}, {verdict} beside its n = {n} neighbours, whose "
        "phasors P add up to length R at phase θ. The solver keeps this cost J small between whole blocks of "
        "voxels, not voxel by voxel.",
        (_RULE, rf"J = {2 * n} - 2 \times {term(abs(total))} \cos({angles}) = {term(jumps[taken])}"),
        ("Candidate 1", "Candidate 2"),
        (
            NumberRow("Fat (%)", tuple((100 * fractions.astype(float)).round(1).tolist())),
            NumberRow("Phase φ (°)", tuple(phases.tolist())),
            NumberRow("Cost J", tuple(jumps.tolist())),
        ),
        taken,
    )


def _output_names(parameters: DixonParameters) -> list[str]:
    if parameters.export_as == "npz":
        return ["water_fat.npz"]
    names = ["water.nii.gz", "fat.nii.gz", "fat_fraction.nii.gz"]
    return [*names, "confidence.nii.gz"] if parameters.data else names


def _companion_files(parameters: DixonParameters) -> list[Path]:
    """A NIfTI file is read together with the other files of its series."""
    data = parameters.data
    return scan_files(data) if data and is_nifti(data) and data.is_file() else []


def _has_scan_file(info: PathInfo) -> bool:
    candidates = [file for file in info.files if file.suffix.lower() in SUFFIXES]
    return any(map(holds_scan, candidates[:_MAX_FILES_TRIED]))


EXPERIMENT = Experiment(
    DixonParameters,
    frames,
    summary,
    outputs,
    pace=2.0,
    opens=(PathRule(lambda info: holds_scan(info.path), 80), PathRule(_has_scan_file, 35)),
    output_names=_output_names,
    extra_inputs=_companion_files,
    default_axis="noise",
    default_measure="swapped_share",
    measure_names={
        "fattier_candidate_share": "Fraction of voxels given the fattier candidate",
        "swapped_share": "Fraction of voxels swapped",
    },
    not_measures=("field_strength_tesla", "precession_reversed", "conjugated", "edits"),
)
