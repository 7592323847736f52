"""The name and picture of what is pointed at, floating beside it."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from picasso_gui.experiments.search_views import Portrait, SearchFrame
from picasso_gui.gui.jobs import Task
from picasso_gui.gui.widgets import column, label
from picasso_gui.gui.widgets.pixels import rgb_image

_GAP = 16
_LINES_HIGH = 6


class Tip(QFrame):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("card")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.picture, self.name, self.detail = QLabel(), label(role="title"), label(role="note")
        self.setLayout(column(self.picture, self.name, self.detail, spacing=2, margin=6))
        self._loader = Task("portrait", self)
        self._item: int | None = None
        self._beside = QPoint()
        self.hide()

    def tell(self, frame: SearchFrame, item: int | None, group: int, hint: str) -> None:
        """Of an item or, without one, of a subspace."""
        run = frame.run
        name = f"Subspace “{run.group_names[group]:.40}”"
        if item is None:
            details = [f"{len(run.items.members[group]):,} items, probability {frame.posterior[group]:.3g}"]
        else:
            name, details = f"{run.items.name(item):.60}", [name] * (len(frame.posterior) > 1)
        self.name.setText(name)
        self.detail.setText("\n".join(filter(None, [*details, hint])))
        self.detail.setVisible(bool(self.detail.text()))
        if item != self._item or self.isHidden():
            self._item = item
            self.picture.hide()
            self._loader.cancel()
            if item is not None and frame.portraits:
                self._loader.start(partial(frame.portraits.of, item), self._show_picture)

    def stand(self, host: QWidget, beside: QPoint) -> None:
        """Show within `host`, next to a point of it."""
        if self.parentWidget() is not host:
            self.setParent(host)
        self._beside = beside
        self._fit()
        self.show()
        self.raise_()

    def release(self) -> None:
        self._loader.close()

    def _show_picture(self, portrait: Portrait | None) -> None:
        if portrait and (pixels := portrait.pixels) is not None:
            image = rgb_image(pixels)
            side = round(_LINES_HIGH * self.fontMetrics().height() * self.devicePixelRatioF())
            image = image.scaled(
                side, side, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            image.setDevicePixelRatio(self.devicePixelRatioF())
            self.picture.setPixmap(QPixmap.fromImage(image.copy()))
            self.picture.show()
            self._fit()

    def _fit(self) -> None:
        self.adjustSize()
        if host := self.parentWidget():
            x, y = self._beside.x() + _GAP, self._beside.y() + _GAP
            if x + self.width() > host.width():
                x -= self.width() + 2 * _GAP
            if y + self.height() > host.height():
                y -= self.height() + 2 * _GAP
            self.move(max(x, 0), max(y, 0))
