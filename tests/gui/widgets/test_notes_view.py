import pytest
from PySide6.QtCore import Qt

from picasso_gui.gui.widgets.status import NotesView

pytestmark = pytest.mark.usefixtures("small_runs")

SHORT = "Column “<b>id</b>” is not a feature."
LONG = "Left out " + ", ".join(f"IMG_{number}.CR3" for number in range(1000))


@pytest.fixture(params=["search", "label", "sweep"])
def view(user, request):
    """The page's own view, cut off from the page's notes."""
    user.window.setGeometry(0, 0, 960, 540)
    user.window.show_panel(request.param)
    user.wait(lambda: user.page)
    if user.page.player:
        user.page.player.pause()
    view = user.page.footer.notes if request.param == "label" else user.page.notes
    view.show_notes = lambda _: None
    return view


def test_notes_take_little_room_and_can_all_be_read(user, view):
    assert not view.isVisible()
    for notes in ([SHORT], [LONG], [SHORT] * 3, [f"{number}: {LONG}" for number in range(500)], ["a\nb"]):
        NotesView.show_notes(view, notes)
        user.settle()
        line = view.fontMetrics().lineSpacing()
        assert view.isVisible() and view.height() < 3 * line
        assert view.lines[0].textFormat() == Qt.TextFormat.PlainText
        assert " ".join(notes[0][:40].split()) in view.lines[0].text()
        assert view.button.isVisible() == (notes not in ([SHORT], ["a\nb"]))
        if view.button.isVisible():
            assert len(notes) == 1 or str(len(notes)) in view.button.text()
            user.click(view.button)
            user.settle()
            assert [each.removeprefix("• ") for each in view.whole.toPlainText().splitlines()] == notes
            assert view.whole.verticalScrollBar().isVisible() == (notes != [SHORT] * 3)
            assert view.height() < (5 if notes == [SHORT] * 3 else 7) * line
            user.click(view.button)
    assert user.window.size().toTuple() == (960, 540)
    NotesView.show_notes(view, [])
    assert not view.isVisible()
