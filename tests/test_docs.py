"""The manual's examples run, those of the 0.1.0 manual too, and its links lead somewhere."""

import ast
import pkgutil
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import picasso_gui
from picasso_gui.experiments import PANELS, parameters_of

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "adding-a-panel.md"
FIRST_MANUAL = ROOT / "tests" / "manual-0.1.0"
FIRST_NAMES = """
    Collection InputError Search align_differences align_shapes export load_collection load_differences
    load_landmarks load_scan load_shapes match_landmarks save_aligned separate_water_fat summarise triplets
    search.answers.SimulatedAnswerer search.answers.DistanceAnswerer search.fitting.fit_triplets
    search.fitting.Fit files.collections.open_catalogue ppm.shapes.Agreement ppm.shapes.Turn
    ppm.shapes.ShapeSolver ppm.matching.matching_stages ppm.dixon.DixonProblem.phasor
    ppm.dixon.DixonProblem.settle ppm.dixon.DixonProblem.region_at ppm.dixon.DixonProblem.separate
    experiments.PANELS experiments.Listing experiments.parameters.Parameters.edits_depend_on
    experiments.base.Experiment.trial experiments.base.Experiment.undrawn experiments.comparing.Measure
    experiments.explanation.Explanation experiments.explanation.term experiments.sweep.trial_parameters
    experiments.parameters_of experiments.parameters.Parameters.checked experiments.results.run_to_end
    experiments.results.summary_json gui.app.open_window gui.keys.shortcut gui.page.Page
    gui.panels.base.Panel.traces gui.panels.base.Panel.glide gui.panels.base.Panel.edit
    gui.panels.base.Panel.explain gui.panels.base.Panel.explanation_changed
"""
"""The names in the prose of the 0.1.0 manual, and in the Python that its window copied for a run."""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each relative link or picture."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run(code, monkeypatch):
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, module.__name__, module)  # Dataclasses look their module up.
    exec(code, vars(module))
    return module


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{name_of(page)}-{number}")
        for page in (*PAGES, FIRST_MANUAL / "examples.md")
        if page != TUTORIAL
        for number, code in enumerate(examples(page), 1)
    ],
)
def test_an_example_runs_alone_in_an_empty_folder(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(code, monkeypatch)


@pytest.mark.parametrize("name", FIRST_NAMES.split())
def test_a_name_of_the_first_manual_can_be_imported(name):
    found = pkgutil.resolve_name(f"picasso_gui.{name}")
    assert not isinstance(found, ModuleType)


@pytest.mark.parametrize("panel", PANELS)
def test_copied_python_imports_only_documented_names(panel):
    from picasso_gui.gui.tools.export.code import as_python

    def imports(code):
        lines = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)]
        return {f"{line.module}.{each.name}" for line in lines for each in line.names}

    page = DOCS / "python.md"
    documented = {*re.findall(r"`(picasso_gui\.[\w.]+)", prose(page))}.union(*map(imports, examples(page)))
    used = imports(as_python(panel, parameters_of(panel)()))
    assert used and used <= documented


@pytest.mark.parametrize("tutorial", [TUTORIAL, FIRST_MANUAL / "tutorial.md"], ids=name_of)
def test_the_tutorials_panel_draws_its_experiment(tutorial, qtbot, monkeypatch):
    from picasso_gui.gui.theme import LIGHT

    computing, drawing = (run(code, monkeypatch) for code in examples(tutorial))
    experiment = computing.EXPERIMENT
    *_, last = experiment.frames(experiment.parameters.checked({"steps": 7}))
    panel = drawing.PANEL(LIGHT, {})
    qtbot.addWidget(panel)
    panel.show_frame(last)
    [(_, curve)] = panel.curves.shown
    assert len(curve) == 7 and curve[-1] == experiment.summary(last)["distance"]


def test_the_python_page_covers_every_public_name():
    text = (DOCS / "python.md").read_text("utf-8")
    assert not [name for name in picasso_gui.__all__ if f"`{name}`" not in text]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_pictures_exist(page):
    for file, anchor in links(page):
        assert file.exists()
        if anchor and file.name != "figures.md":  # The benchmarks write its headings.
            assert anchor in anchors(file)


def test_the_readme_links_to_every_page():
    assert set(DOCS.rglob("*.md")) <= {file for file, _ in links(ROOT / "README.md")}


@pytest.mark.parametrize("panel", PANELS)
def test_a_panel_has_a_page_with_its_picture(panel):
    assert (DOCS / "images" / f"{panel}.png", "") in links(DOCS / "panels" / f"{panel}.md")


def test_pages_that_the_source_cites_exist():
    sources = [*ROOT.glob("picasso_gui/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    cited = {page for file in sources for page in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert cited and not [page for page in cited if not (ROOT / page).exists()]
