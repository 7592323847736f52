"""Which of a point's trials a click opens."""

from picasso_gui import progress
from picasso_gui.experiments.sweep import SweepParameters, trial_parameters
from picasso_gui.experiments.sweep_journal import saved_trials
from picasso_gui.experiments.sweep_tally import Point
from picasso_gui.experiments.sweep_trials import Trial, run_trial

RANKS: dict[object, str] = {
    0.5: "the median trial",
    1.0: "the highest trial",
    0.0: "the lowest trial",
    None: "trial number",
}


def values_to_open(sweep: SweepParameters, point: Point, trial: int) -> dict[str, object]:
    return trial_parameters(sweep, point[0], _cell(sweep, point), trial)


def ranked_trial(sweep: SweepParameters, measure: str, point: Point, count: int, rank: float) -> int:
    """Of the first `count` trials, the one that stands `rank` of the way from the lowest to the highest."""
    place = point[0], *_cell(sweep, point)
    saved = {each.trial.number: each.values for each in saved_trials(sweep) if each.trial[:3] == place}
    for number in progress.track("Finding the trial", range(count)):
        if number not in saved:
            saved[number] = run_trial(sweep, Trial(*place, number)).values
    heights = {number: _height(values.get(measure), point[2]) for number, values in saved.items()}
    order = sorted((height, number) for number, height in heights.items() if height is not None)
    return order[round(rank * (len(order) - 1))][1] if order else 0


def _cell(sweep: SweepParameters, point: Point) -> tuple[int, int]:
    return point[1], point[2] if sweep.x else 0


def _height(value: float | list[float | None] | None, step: int) -> float | None:
    """A curve that ended early keeps its last value, as in the mean."""
    if isinstance(value, list):
        return value[min(step, len(value) - 1)] if value else None
    return value
