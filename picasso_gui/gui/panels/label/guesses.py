"""What the search believes so far: its best guesses, the subspace bars and the ellipse."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from picasso_gui.experiments.search.views import SearchFrame
from picasso_gui.gui.panels.label.item_images import ItemImage, Tile
from picasso_gui.gui.panels.search.item_map import ItemMap
from picasso_gui.gui.panels.search.posterior_bars import PosteriorBars
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Message, row
from picasso_gui.gui.widgets.card import Card

GUESSES = 8
_LINES_HIGH, _LINES_FOR_CAPTIONS = 13, 11
_NO_MODEL = "These answers fit no model better than chance. The features may miss what you are judging by."


class Guesses(QWidget):
    claimed = Signal(int)
    """The item that was clicked."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.tiles = [Tile() for _ in range(GUESSES)]
        strip, grid = QWidget(), QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        strip.setLayout(grid)
        for place, tile in enumerate(self.tiles):
            grid.addWidget(tile, *divmod(place, GUESSES // 2))
            tile.pressed.connect(partial(self._claim, tile))
        self.card = Card("Best guesses", strip, key="card")
        self.card.note.set_text("Best first. Click one if that's it.")
        self.warning = Message("error")
        if layout := self.card.layout():
            layout.addWidget(self.warning)
        self.bars, self.map = PosteriorBars(theme), ItemMap(theme, narrow=True)
        self.bars.label_axes("Probability", "Subspace")
        self._in_subspace = False
        self.setLayout(row((self.card, 6), (self.bars, 5), (self.map, 5)))
        # The question comes first, so this takes only the share of the height that it is given.
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.setMaximumHeight(_LINES_HIGH * self.fontMetrics().height() + 10)

    def show_faces(self, faces: tuple[ItemImage, ...], *, named: bool) -> None:
        for place, tile in enumerate(self.tiles):
            face = faces[place] if place < len(faces) and not faces[place].fault else None
            tile.show_face(face, f"That's it: {face.name}" if face and named else "")

    def show_frame(self, frame: SearchFrame) -> None:
        if joint := frame.joint:
            where = f"top {joint.credible:,}" if joint.credible > 1 else "the first"
            self.card.title.set_text(f"90% sure: {where}")
            self.warning.set_text(_NO_MODEL if joint.no_better_than_chance else "")
        for plot in (self.bars, self.map):
            plot.show_frame(frame)
            plot.interpolate(frame, frame, 1)
        self._in_subspace = frame.subspace is not None
        self._show_captions()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_captions()

    def _show_captions(self) -> None:
        """There is no room here for the Search panel's explanations, and in a low window none for these."""
        roomy = self.height() >= _LINES_FOR_CAPTIONS * self.fontMetrics().height()
        self.card.note.setVisible(roomy and self.warning.isHidden())
        self.bars.axis("bottom").setVisible(roomy)
        self.map.note.set_text("")
        self.map.show_legend(
            *[("◎", self.map.theme.good, "50% and 90% sure")] * (roomy and self._in_subspace)
        )
        if self._in_subspace:
            self.map.label_axes("Component 1" * roomy, "Component 2" * roomy)

    def release(self) -> None:
        self.bars.release()
        self.map.release()

    def _claim(self, tile: Tile) -> None:
        if tile.face:
            self.claimed.emit(tile.face.item)
