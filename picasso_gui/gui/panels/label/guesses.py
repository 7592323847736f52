"""What the search believes so far: its best guesses, the subspace bars and the ellipse."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from picasso_gui.experiments.search.views import SearchFrame
from picasso_gui.gui.panels.label.item_images import ItemImage, ItemTile
from picasso_gui.gui.panels.search.item_map import ItemMap
from picasso_gui.gui.panels.search.posterior_bars import PosteriorBars
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Message, row
from picasso_gui.gui.widgets.card import Card

GUESS_COUNT = 8
_MAX_HEIGHT, _MIN_HEIGHT_FOR_CAPTIONS = 13, 11
_NO_MODEL = "These answers fit no model better than chance. The features may miss what you are judging by."


class GuessesView(QWidget):
    claimed = Signal(int)
    """The item that was clicked."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.tiles = [ItemTile() for _ in range(GUESS_COUNT)]
        strip, grid = QWidget(), QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        strip.setLayout(grid)
        for index, tile in enumerate(self.tiles):
            grid.addWidget(tile, *divmod(index, GUESS_COUNT // 2))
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
        self.setMaximumHeight(_MAX_HEIGHT * self.fontMetrics().height() + 10)

    def show_images(self, images: tuple[ItemImage, ...], *, named: bool) -> None:
        for index, tile in enumerate(self.tiles):
            image = images[index] if index < len(images) and not images[index].load_error else None
            tile.show_image(image, f"That's it: {image.name}" if image and named else "")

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
        roomy = self.height() >= _MIN_HEIGHT_FOR_CAPTIONS * self.fontMetrics().height()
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

    def _claim(self, tile: ItemTile) -> None:
        if tile.image:
            self.claimed.emit(tile.image.item)
