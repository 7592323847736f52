"""Water and fat from MRI echoes: a generated phantom, or the user's own scan.

How well each of one voxel's two candidates continues the phase of its neighbours.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from picasso_gui.experiments.base import Experiment, Frame, fingerprint
from picasso_gui.experiments.dixon.parameters import DixonParameters
from picasso_gui.experiments.dixon.study import Slice, State, Study, study_of
from picasso_gui.experiments.explanation import Explanation, NumberRow, term
from picasso_gui.files.scans import map_files, scan_files
from picasso_gui.notes import counted
from picasso_gui.ppm.dixon.blocks import chosen
from picasso_gui.ppm.dixon.confidence import doubt_notes
from picasso_gui.ppm.solver import Stop

PURPOSE = "For research and teaching, not for diagnosis."


@dataclass(frozen=True, kw_only=True, eq=False)
class DixonFrame(Frame):
    study: Study
    state: State
    trend: tuple[float, ...]
    """For each frame so far, the share swapped or, without a truth, the share that takes candidate 2."""
    parameters: DixonParameters
    reversed: bool
    stop: Stop | None
    """Set once the solver has finished."""
    doubtful: float | None
    """Of the solver's result and of the last edit: the share of the signal that is in doubt."""
    is_last: bool

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.state.bits.nbytes


def frames(parameters: DixonParameters) -> Iterator[DixonFrame]:
    reversals = [place for place, edit in enumerate(parameters.edits) if edit.action == "reverse"]
    edits, reverse = parameters.edits[max(reversals, default=-1) + 1 :], len(reversals) % 2 == 1
    version = parameters.data and tuple(map(fingerprint, scan_files(parameters.data)))
    study = study_of(parameters.changed(edits=(), export_as="nifti"), version, reverse)
    trend = list[float]()

    def frame(words: str, state: State, stop: Stop | None = None, is_last: bool = False) -> DixonFrame:
        trend.append(state.fatty if state.swapped is None else state.swapped)
        verdict = "takes candidate 2" if state.swapped is None else "is swapped"
        words += ", precession reversed" * reverse
        # The solver's own result is judged here, so the solves behind a confidence never delay the window.
        doubtful = (
            study.doubtful_share(state) if stop and (is_last or state is study.steps[-1].state) else None
        )
        doubts = doubt_notes(doubtful or 0)
        warning = f"; {doubtful:.0%} is doubtful" if doubts else ""
        return DixonFrame(
            caption=f"{words}: {trend[-1]:.2%} of the tissue {verdict}{warning}",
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
        words = f"Step {step.number}, {step.stop or f'deciding on {step.regions:,} regions'}"
        yield frame(words, step.state, step.stop, step is study.steps[-1] and not edits)
    for count, state in enumerate(study.after(edits), 1):
        words = f"With your {counted(count, 'edit')}"
        yield frame(words, state, study.steps[-1].stop, count == len(edits))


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


EXPERIMENT = Experiment(DixonParameters, frames, summary, outputs, pace=2.0)


_RULE = r"J = \sum_{j} |P - P_j|^2 = 2n - 2R \cos(\phi - \theta)"
_MOST_SEARCHED = 128


def boundary_voxel(shown: Slice) -> tuple[int, int]:
    """A bright one, where taking candidate 1 everywhere makes the phase jump: a border of water and fat."""
    stride = max(shown.tissue.shape) // _MOST_SEARCHED + 1
    candidates, light = shown.candidates[::stride, ::stride], shown.light[::stride, ::stride]
    first = candidates[..., 0] * light
    around = sum(np.roll(first, shift, axis) for shift in (-1, 1) for axis in (0, 1))
    gain = light * ((candidates[..., 1] - candidates[..., 0]) * np.conj(around)).real
    x, y = np.unravel_index(np.where(light > 0, gain, -np.inf).argmax(), gain.shape)
    return int(x) * stride, int(y) * stride


def explain_voxel(study: Study, shown: Slice, voxel: tuple[int, int, int]) -> Explanation:
    """The cost is that of Zhang et al. (2017), over the eight neighbours in the slice."""
    x, y, _ = voxel
    if not shown.tissue[x, y]:
        return Explanation(f"Voxel ({x}, {y}) is background, so there is nothing to choose.", (_RULE,))
    near = np.s_[max(x - 1, 0) : x + 2, max(y - 1, 0) : y + 2]
    own, taken = shown.candidates[x, y].astype(complex), int(shown.choice[x, y])
    phasors = chosen(shown.candidates[near], shown.choice[near])[shown.tissue[near]].astype(complex)
    n, total = len(phasors) - 1, phasors.sum() - own[taken]
    jumps = np.maximum(2 * n - 2 * (own * total.conj()).real, 0).round(4)
    phases, problem = np.angle(own, deg=True), study.problem
    fractions = problem.model.read(problem.images[voxel] / problem.magnitude[voxel]).fat_fractions
    verdict = "the smoother" if jumps[taken] <= jumps[1 - taken] else "the rougher"
    phase, around = term(phases[taken]).strip("()"), np.angle(total, deg=True)
    angles = rf"{phase}^\circ {'+' if around < 0 else '-'} {term(abs(around))}^\circ"
    return Explanation(
        f"Voxel ({x}, {y}) takes candidate {taken + 1}, {verdict} beside its n = {n} neighbours, whose "
        "phasors P add up to length R at phase θ. The solver keeps such jumps small between whole blocks of "
        "voxels, not voxel by voxel.",
        (_RULE, rf"J = {2 * n} - 2 \times {term(abs(total))} \cos({angles}) = {term(jumps[taken])}"),
        ("Candidate 1", "Candidate 2"),
        (
            NumberRow("Fat (%)", tuple((100 * fractions.astype(float)).round(1).tolist())),
            NumberRow("Phase φ (°)", tuple(phases.tolist())),
            NumberRow("Jump J", tuple(jumps.tolist())),
        ),
        taken,
    )
