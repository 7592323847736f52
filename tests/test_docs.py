"""The manual's examples run, and its links lead somewhere."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import picasso_gui
from picasso_gui.experiments import PANELS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "adding-a-panel.md"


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
        for page in PAGES
        if page != TUTORIAL
        for number, code in enumerate(examples(page), 1)
    ],
)
def test_an_example_runs_alone_in_an_empty_folder(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(code, monkeypatch)


def test_the_tutorials_panel_draws_its_experiment(qtbot, monkeypatch):
    from picasso_gui.gui.theme import LIGHT

    computing, drawing = (run(code, monkeypatch) for code in examples(TUTORIAL))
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
