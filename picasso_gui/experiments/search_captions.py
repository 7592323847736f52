"""The line that says how a search stands, and whose answers led there."""

from dataclasses import replace

import numpy as np

from picasso_gui.experiments.search_scripts import SUBSPACE_CHOSEN, Script
from picasso_gui.experiments.search_views import SearchFrame
from picasso_gui.notes import counted
from picasso_gui.search.two_phases import Distilled, TwoPhases


def caption(script: Script, frame: SearchFrame) -> str:
    lead = f"{script.recording}, after" if script.recording else "After"
    lead += f" {_answers(script, frame)}"
    if (moved := script.timeline.last_move(frame.answers)) is not None:
        lead += f" (target moved at {moved:,})"
    if frame.asking:
        return f"{_standing(lead, script, replace(frame, stop=''))} Your turn."
    return _standing(lead, script, frame)


def _answers(script: Script, frame: SearchFrame) -> str:
    own = sum(step < frame.answers for step in script.timeline.answers)
    if own and own == frame.answers:
        return f"{counted(own, 'answer')} of yours"
    others, kind = frame.answers - own, "recorded" if script.recording else "simulated"
    return counted(others, f"{kind} answer") + f" and {own:,} of yours" * (own > 0)


def _standing(lead: str, script: Script, frame: SearchFrame) -> str:
    strategy = script.search.strategy
    leader = frame.log.leaders[frame.answers]
    if frame.stop == SUBSPACE_CHOSEN and leader == frame.run.target_group:
        return f"{lead}: chose the right subspace, “{frame.run.group_names[leader]}”."
    if script.path:
        return _following(lead, frame)
    if isinstance(strategy, TwoPhases):
        return _two_phases(lead, frame, strategy, script.timeline.last_move(frame.answers))
    return _joint(lead, frame)


def _following(lead: str, frame: SearchFrame) -> str:
    run, now = frame.run, frame.answers
    groups = run.items.group_index[list(run.path[: now + 1])]
    jumps, name = np.flatnonzero(np.diff(groups)) + 1, run.group_names[groups[-1]]
    news = f"jumped to “{name}” at answer {jumps[-1]:,}" if len(jumps) else "is on the move"
    return f"{lead}: the target {news}, and ranks {frame.log.ranks[now]:,} of {len(run.items):,}."


def _joint(lead: str, frame: SearchFrame) -> str:
    run = frame.run
    if frame.claimed:
        return f"{lead}: the target, {run.items.name(frame.best)}, is found: it is on screen."
    if run.target is None:
        return f"{lead}: the target is not known. The best guess is {run.items.name(frame.best)}."
    what = "the target" if run.unlisted_place is None else "the nearest item"
    place = f"{what} ranks {frame.log.ranks[frame.answers]:,} of {len(run.items):,}"
    if frame.subspace is not None and frame.subspace != run.target_group:
        return f"{lead}: a wrong subspace leads; {place}."
    return f"{lead}{', the last' * bool(frame.stop)}: {place}."


def _two_phases(lead: str, frame: SearchFrame, phases: TwoPhases, moved: int | None) -> str:
    run, selector, rank, stop = frame.run, phases.selector, frame.log.ranks[frame.answers], frame.stop
    assert run.target is not None
    if selector.choice is None:
        if stop:
            return f"{lead}, the most allowed, no subspace has been chosen."
        if isinstance(selector, Distilled):
            plan = f"{selector.comparisons:,} comparisons for each of {selector.subspaces:,}"
            return f"{lead}: finding the subspace, with {plan}."
        left = selector.candidates.sum()
        return f"{lead}: finding the subspace, with {left:,} of {selector.subspaces:,} in the running."
    chosen, true = run.group_names[selector.choice], run.group_names[run.items.group_index[run.target]]
    if selector.choice != run.target_group:
        if moved is not None and moved >= frame.answers - frame.localising_answers:
            return f"{lead}: it is in “{true}”, but “{chosen}” is final."
        return f"{lead}: chose the wrong subspace, “{chosen}”. The target is in “{true}”."
    place = f"ranks {rank:,} of {len(run.items):,}"
    if stop:
        return f"{lead}: the target, {run.items.name(run.target)}, {'is found: it ' * int(rank == 1)}{place}."
    return f"{lead}: localising{f' in subspace “{chosen}”' * (selector.subspaces > 1)}. The target {place}."
