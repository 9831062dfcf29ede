"""A banner above the views that tells the operator, at the bedside, how the live sweep is going."""

import qt
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.scene.live.session import LiveStatus

_FULL_SCALE = 1.5  # times the fastest speed that can be followed
_BRISK = 0.7  # of that speed; the amber leaves the operator time to slow down
_LATE_FRAMES = 10  # waiting to be tracked; about a third of a second
_GREY, _GREEN, _AMBER, _RED = "#555555", "#1a7f37", "#9a6700", "#cf222e"


class SpeedGauge:
    def __init__(self) -> None:
        self.widget = qt.QFrame()
        self.widget.objectName = "speedGauge"
        self.advice, self.distance, self.details = qt.QLabel(), qt.QLabel(), qt.QLabel()
        self.bar = qt.QProgressBar()
        self.bar.setRange(0, 100)
        self.bar.textVisible = False
        self.bar.setFixedHeight(34)
        limit = 1 / _FULL_SCALE  # beyond it the track is dark red
        track = f"stop:0 #30000000, stop:{limit - 0.001:.3f} #30000000, stop:{limit:.3f} #b0500000"
        self.bar.styleSheet = (
            f"QProgressBar {{ border: 2px solid white; background: qlineargradient(x1:0, x2:1, {track}); }} "
            "QProgressBar::chunk { background: white; margin: 7px 0; }"
        )
        for label, pixels in ((self.advice, 56), (self.distance, 56), (self.details, 18)):
            label.styleSheet = f"color: white; font-size: {pixels}px; font-weight: bold;"
        for label in (self.advice, self.details):  # or their text would widen the window
            label.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        grid = qt.QGridLayout(self.widget)
        grid.addWidget(self.advice, 0, 0)
        grid.addWidget(self.distance, 0, 1)
        grid.addWidget(self.bar, 1, 0, 1, 2)
        grid.addWidget(self.details, 2, 0, 1, 2)
        grid.setColumnStretch(0, 1)
        self.widget.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Fixed)
        self.widget.autoFillBackground = True
        self._dock = qt.QDockWidget()
        self._dock.objectName = "ImagePoseSpeedGauge"
        self._dock.setTitleBarWidget(qt.QWidget())
        self._dock.setWidget(self.widget)
        self._dock.toggleViewAction().visible = False
        slicer.util.mainWindow().addDockWidget(qt.Qt.TopDockWidgetArea, self._dock)
        self._dock.hide()
        self._colour = ""

    def show(self, status: LiveStatus, instruction: str) -> None:
        """`instruction` stands in the small line, beside the count of frames."""
        motion = status.motion
        colour, advice = _GREY, _("Recording") if status.frames else _("Waiting for frames")
        if motion is not None and status.frames - motion.frames > _LATE_FRAMES:
            colour, advice = _GREY, _("Catching up")  # an old speed must not pass for the present one
        elif motion is not None:
            colour, advice = _GREEN, _("Good speed")
            if motion.lost_contact:
                colour, advice = _RED, _("NO CONTACT")
            elif motion.too_fast:
                colour, advice = _RED, _("TOO FAST")
            elif motion.speed > _BRISK:
                colour, advice = _AMBER, _("Slow down")
        if colour != self._colour:  # a palette, since a style sheet would be parsed again
            self._colour, palette = colour, qt.QPalette(self.widget.palette)
            palette.setColor(qt.QPalette.Window, qt.QColor(colour))
            self.widget.setPalette(palette)
        self.advice.text = advice
        self.distance.text = "" if motion is None else f"{abs(motion.travel):.0f} mm"
        self.bar.value = 0 if motion is None else round(100 * min(motion.speed / _FULL_SCALE, 1))
        counts = [_("{count} frames").format(count=status.frames)]
        counts += [_("{count} missed").format(count=status.missed)] * bool(status.missed)
        self.details.text = f"{', '.join(counts)}. {instruction}"
        self._dock.show()

    def hide(self) -> None:
        self._dock.hide()

    def remove(self) -> None:
        slicer.util.mainWindow().removeDockWidget(self._dock)
        self._dock.setParent(None)
