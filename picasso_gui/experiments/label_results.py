"""What becomes of a session: files of results, and searches to replay."""

from dataclasses import dataclass, replace
from pathlib import Path

from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_export import Comparisons, array_bytes, table_bytes
from picasso_gui.experiments.label_export import export as export
from picasso_gui.experiments.label_export import triplets as triplets
from picasso_gui.experiments.label_features import descriptor_used, require_model
from picasso_gui.experiments.label_items import Evidence, Roster, parameters_of
from picasso_gui.experiments.label_log import Answer
from picasso_gui.experiments.label_log import read_session as read_session
from picasso_gui.experiments.label_summary import Summary, summary_of
from picasso_gui.experiments.label_summary import summarise as summarise
from picasso_gui.experiments.sources import catalogue_for, collection_for
from picasso_gui.files.collections.catalogue import Catalogue
from picasso_gui.files.output_folders import write_together
from picasso_gui.search.collection import Collection


@dataclass(frozen=True)
class LoggedSearch:
    target: int | None
    """The Study's target, the Collect reference, or the item that a Find ended on."""
    answers: list[Evidence]
    """Arguments for `Search.observe`: the items shown, and the position chosen or None for "neither"."""


@dataclass(frozen=True)
class Replay:
    """A session matched to today's items. `label_questions.search_for` makes the search that it ran."""

    parameters: LabelParameters
    catalogue: Catalogue
    items: Collection
    searches: list[LoggedSearch]
    notes: tuple[str, ...]


def searches_in(path: Path, data: Path | None = None) -> Replay:
    """One search for each trial or, in a Collect session, for each reference."""
    log = read_session(path)
    parameters = parameters_of(log, {"data": data})
    parameters = parameters.changed(descriptor=descriptor_used(log, parameters))
    require_model(parameters, catalogue_for(parameters))
    catalogue, items = collection_for(parameters)
    roster = Roster(log, catalogue, parameters)
    groups: dict[object, list[Answer]] = {}
    for answer in log.in_force.values():
        groups.setdefault((answer.trial, answer.reference and answer.reference.key), []).append(answer)
    searches = []
    for answers in groups.values():
        last = answers[-1]
        target = last.reference or (last.chosen if last.response == "found" else None)
        searches.append(LoggedSearch(roster.place(target), list(filter(None, map(roster.evidence, answers)))))
    return Replay(parameters, catalogue, items, searches, (*log.notes, *roster.notes, *catalogue.notes))


def write_session_results(path: Path, folder: Path) -> Summary:
    """The table, the summary and any triplets of a session or a folder of them."""
    comparisons = Comparisons(path)
    summary = summary_of(comparisons.sessions)
    summary = replace(summary, notes=tuple(dict.fromkeys(comparisons.notes + summary.notes)))
    files = {
        "comparisons.csv": table_bytes(list(comparisons.rows())),
        "summary.json": summary.as_json().encode() + b"\n",
    }
    if len(array := comparisons.triplets()):
        files["triplets.npy"] = array_bytes(array)
    write_together(folder, files.items(), comparisons.inputs)
    return summary
