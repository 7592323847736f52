"""Takes from a moment of a run the few numbers that its explanation needs."""

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.experiments import ppm_views as views
from picasso_gui.experiments.ppm_edits import Moment
from picasso_gui.experiments.ppm_parameters import Method
from picasso_gui.experiments.ppm_runs import Instance, power_scale
from picasso_gui.experiments.ppm_working import MOST_COLUMNS, Ballot, Kind, Working
from picasso_gui.ppm.differences.noise import fit_noise

_NOISE_SAMPLE = 2**16


def kind_of(instance: Instance, moment: Moment) -> Kind:
    step, method, start = moment.step, instance.parameters.method, instance.parameters.start
    if moment.change:
        action = moment.change.edit.action
        return "move" if action == "move corner" else action
    if method == "best" and not instance.well_connected:
        return "joined" if step.number else "even"
    if step.number:
        iterates: dict[Method, Kind] = {"best": "soft", "paper": "published", "power": "power"}
        return "jump" if step.product is step.weights else iterates[method]
    own: dict[Method, Kind] = {"best": "phases", "paper": "column", "power": "random"}
    return "column" if start == "spectral" else start or own[method]


def working_of(moment: Moment, kind: Kind, truth: Ints) -> Working:
    step, m, dots = moment.step, moment.measured.m, slice(views.MOST_DOTS)
    count = min(m, MOST_COLUMNS)
    states = np.sort((np.argpartition(step.product[dots], -count)[:, -count:] - moment.offset) % m)
    columns, kept = (states + moment.offset) % m, np.count_nonzero(step.weights[dots], axis=1)
    evidence = step.product if step.evidence is None else step.evidence
    return Working(
        kind=kind,
        states=states,
        before=np.take_along_axis(moment.before[dots], columns, 1),
        evidence=np.take_along_axis(evidence[dots], columns, 1),
        scores=np.take_along_axis(step.product[dots], columns, 1),
        after=np.take_along_axis(step.weights[dots], columns, 1),
        states_before=(moment.before[dots].argmax(axis=1) - moment.offset) % m,
        kept=kept,
        degrees=moment.measured.degrees,
        factor=power_scale(step.product) if kind == "power" else step.mu,
        telling=_telling(moment, truth, kept),
        ballots=_ballots(moment, kind),
    )


def _telling(moment: Moment, truth: Ints, kept: Ints) -> int:
    """The variable most edited, or one that gains on its true state and has some states cut off."""
    if moment.change:
        edit = moment.change.edit
        named = np.bincount(np.ravel(edit.pairs)).argmax() if edit.variable is None else edit.variable
        return int(named) if named < len(kept) else 0
    m, tabled = moment.measured.m, np.arange(min(len(truth), views.MOST_IN_TABLE))
    own = tabled, (truth[tabled] + moment.offset) % m
    partly_cut = (kept[tabled] > 1) & (kept[tabled] < m)
    return int((moment.step.weights[own] - moment.before[own] + partly_cut).argmax())


def _ballots(moment: Moment, kind: Kind) -> tuple[Ballot, ...]:
    if kind not in ("jump", "joined", "corrupt", "repair"):
        return ()
    measured, voters = moment.measured, moment.step.weights if kind == "joined" else moment.before
    states = (voters.argmax(axis=1) - moment.offset) % measured.m
    if moment.change:
        return tuple(
            Ballot(each.i, each.j, each.y, each.m, states)
            for each in (moment.change.measured_before, measured)
        )
    reach = fit_noise(measured, states, every=1 + len(measured.y) // _NOISE_SAMPLE).noise.reach
    return (Ballot(measured.i, measured.j, measured.y, measured.m, states, reach),)
