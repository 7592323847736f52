"""What the search believes so far: its best guesses, the subspace bars and the ellipse."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from picasso_gui.experiments.search_views import SearchFrame
from picasso_gui.gui.label.gallery import Face
from picasso_gui.gui.label.tile import Tile
from picasso_gui.gui.plots.item_map import ItemMap
from picasso_gui.gui.plots.posterior_bars import PosteriorBars
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Card, Message, row

GUESSES = 8
_LINES_HIGH = 13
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
        self.card = Card("Best guesses", strip)
        self.card.note.say("Best first. Click one if that's it.")
        self.warning = Message("error")
        if layout := self.card.layout():
            layout.addWidget(self.warning)
        self.bars, self.map = PosteriorBars(theme), ItemMap(theme, narrow=True)
        self.bars.label_axes("Probability", "Subspace")
        self.setLayout(row((self.card, 6), (self.bars, 5), (self.map, 5)))
        self.setFixedHeight(_LINES_HIGH * self.fontMetrics().height() + 10)

    def show_faces(self, faces: tuple[Face, ...], *, named: bool) -> None:
        for place, tile in enumerate(self.tiles):
            face = faces[place] if place < len(faces) and not faces[place].fault else None
            tile.show_face(face, f"That's it: {face.name}" if face and named else "")

    def show_frame(self, frame: SearchFrame) -> None:
        if joint := frame.joint:
            where = f"in the best {joint.credible:,}" if joint.credible > 1 else "the first"
            self.card.title.say(f"90% sure it is {where}")
            self.warning.say(_NO_MODEL if joint.no_better_than_chance else "")
            self.card.note.setVisible(not joint.no_better_than_chance)
        for plot in (self.bars, self.map):
            plot.show_frame(frame)
            plot.glide(frame, frame, 1)
        # There is room here for the picture, but not for the Search panel's explanations.
        self.map.note.say("")
        if frame.subspace is None:
            self.map.show_legend()
        else:
            self.map.show_legend(("◎", self.map.theme.good, "holds the target, 50% and 90%"))
            self.map.label_axes("Component 1", "Component 2")

    def release(self) -> None:
        self.bars.release()
        self.map.release()

    def _claim(self, tile: Tile) -> None:
        if tile.face:
            self.claimed.emit(tile.face.item)
