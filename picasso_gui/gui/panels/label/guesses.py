"""The search's posterior below the question: the best guesses, the subspace bars and the item map."""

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
"""The view's maximum height, and the height below which it hides its captions, in lines of text."""
_NO_MODEL = "These answers fit no model better than chance. The features may miss what you are judging by."


class GuessesView(QWidget):
    claimed = Signal(int)
    """The item that was clicked."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.tiles = [ItemTile() for _ in range(GUESS_COUNT)]
        strip = QWidget()
        grid = QGridLayout(strip)
        grid.setSpacing(2)
        grid.setContentsMargins(0, 0, 0, 0)
        for index, tile in enumerate(self.tiles):
            grid.addWidget(tile, *divmod(index, GUESS_COUNT // 2))
            tile.pressed.connect(lambda tile=tile: self.claimed.emit(tile.image.item))
        self.card = Card("Best guesses", strip, key="card")
        self.card.note.set_text("Best first. Click one if it is the target.")
        self.warning = Message("error")
        if layout := self.card.layout():
            layout.addWidget(self.warning)
        self.bars, self.map = PosteriorBars(theme), ItemMap(theme, narrow=True)
        self.bars.label_axes("Probability", "Subspace")
        self._in_subspace = False
        self.setLayout(row((self.card, 6), (self.bars, 5), (self.map, 5)))
        # Ignore the size hint, so that the question keeps most of the height.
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
        """Show short captions in place of the Search panel's, or none if the window is too low."""
        roomy = self.height() >= _MIN_HEIGHT_FOR_CAPTIONS * self.fontMetrics().height()
        self.card.note.setVisible(roomy and self.warning.isHidden())
        self.bars.axis("bottom").setVisible(roomy)
        self.map.note.set_text("")
        legend = [("◎", self.map.theme.good, "50% and 90% regions")] if roomy and self._in_subspace else []
        self.map.show_legend(*legend)
        if self._in_subspace:
            self.map.label_axes(*(("Component 1", "Component 2") if roomy else ("", "")))

    def release(self) -> None:
        self.bars.release()
        self.map.release()
