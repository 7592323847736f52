"""The recorded answers of a labelling session, as a run of the Search panel."""

from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.label_questions import search_for
from picasso_gui.experiments.label_results import searches_in
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.search_parameters import SearchParameters
from picasso_gui.experiments.search_scripts import NORMALISE, Answer, Script
from picasso_gui.experiments.search_worlds import world_of

_COLLECT_NOTE = (
    "A Collect session spreads its questions over many references. These are the answers about one, which "
    "stands in for the target. The references with the most answers come first."
)


def replay(session: Path, parameters: SearchParameters) -> Script:
    recorded = searches_in(session)
    settings, searches = recorded.parameters, recorded.searches
    collecting = settings.task == "collect"
    unit = "reference" if collecting else "trial"
    if not searches:
        raise InputError(f"{session.name} holds no answers yet. Give some in the Label panel.")
    if parameters.trial > len(searches):
        raise ParameterError(f"There is no {unit} {parameters.trial}. Choose 1 to {len(searches)}.", "trial")
    if collecting:
        searches = sorted(searches, key=lambda search: -len(search.answers))
    if parameters.normalise != "auto":
        settings = settings.changed(normalise=NORMALISE[parameters.normalise])
    logged, world = searches[parameters.trial - 1], world_of(recorded.catalogue, recorded.items)
    answers = (Answer(*answer) for answer in logged.answers)

    return Script(
        settings,
        world,
        search_for(world.items, settings),
        lambda: next(answers, "the recording ends"),
        logged.target,
        lambda: None if logged.target is None else world.portrait(logged.target),
        recording=f"Replay of {unit} {parameters.trial:,} of {len(searches):,}",
        notes=(*[_COLLECT_NOTE] * collecting, *recorded.notes),
    )
