"""Water and fat from MRI echoes: a generated phantom, or the user's own scan."""

from collections.abc import Iterator
from dataclasses import dataclass

from picasso_gui.experiments.base import Experiment, Frame, fingerprint
from picasso_gui.experiments.dixon_parameters import DixonParameters
from picasso_gui.experiments.dixon_study import State, Study, study_of
from picasso_gui.files.scans import map_files, scan_files
from picasso_gui.notes import counted
from picasso_gui.ppm.dixon_confidence import doubt_notes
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
