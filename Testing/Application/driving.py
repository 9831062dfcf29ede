"""Helpers for tests, benchmarks and screenshots that drive the real widgets."""

import re
import tempfile
import time
import unittest
from pathlib import Path

import qt
import slicer

from ImagePoseLib.gui.widgets import scrollAreaOf

CHECKOUT = Path(__file__).resolve().parents[2]
REAL_DATA = CHECKOUT.parent / "shared" / "data"
SMALL_SCREEN = (1366, 768)
CONSOLE_MARK = "# In Slicer's Python console"


def wait_until(condition, seconds=300):
    """Run the real event loop, which holds the GIL when idle just as it does for a user."""
    loop, timer, deadline = qt.QEventLoop(), qt.QTimer(), time.monotonic() + seconds
    timer.connect("timeout()", lambda: loop.quit() if condition() or time.monotonic() > deadline else None)
    timer.start(5)
    loop.exec_()
    timer.stop()
    assert condition(), f"still waiting after {seconds} s"


def settle(seconds=0.05):
    """Let pending refreshes and renders happen."""
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() >= end)


def wait_for_job(panel):
    wait_until(lambda: panel.job is None)
    settle()


def click(button):
    settle(0)
    assert button.enabled, f"{button.text} is disabled: {button.toolTip}"
    button.click()


def open_panel(module_name):
    slicer.util.selectModule(module_name)
    settle()
    return slicer.util.getModuleWidget(module_name)


def load_sample(name):
    """Press the sample's button in the Sample Data module."""
    slicer.util.selectModule("SampleData")
    click(slicer.util.findChild(slicer.util.mainWindow(), f"{name}PushButton"))
    settle()


def node_ids():
    scene = slicer.mrmlScene
    return {scene.GetNthNode(n).GetID() for n in range(scene.GetNumberOfNodes())}


def modification_times():
    """Differs after any change to any node."""
    nodes = map(slicer.mrmlScene.GetNthNode, range(slicer.mrmlScene.GetNumberOfNodes()))
    return {node.GetID(): node.GetMTime() for node in nodes}


def assert_fits_small_screen(panel):
    """At 1366 x 768 the window must not be forced wider, and nothing in the panel squeezed or cut off."""
    window = slicer.util.mainWindow()
    before = window.size
    window.resize(*SMALL_SCREEN)
    try:
        for _ in range(8):  # a change of size climbs one level of the layouts in each turn of the event loop
            settle(0.02)
        assert (window.width, window.height) == SMALL_SCREEN, (
            f"the window is {window.width} x {window.height}"
        )
        area = scrollAreaOf(panel.form)
        assert panel.form.width <= area.viewport().width, f"the panel is {panel.form.width} pixels wide"
        squeezed = []
        for widget in panel.form.findChildren(qt.QWidget):
            if isinstance(widget, qt.QLabel) and widget.visible and widget.wordWrap:
                needed = widget.heightForWidth(widget.width)
            elif isinstance(widget, qt.QPushButton | qt.QComboBox | qt.QAbstractSpinBox) and widget.visible:
                needed = widget.minimumSizeHint.height()
            else:
                continue
            bottom = widget.geometry.bottom()
            if widget.height < needed - 1 or bottom > widget.parentWidget().height:
                squeezed.append(
                    f"{widget.objectName or widget.className()}: {widget.height} of {needed} pixels"
                )
        assert not squeezed, squeezed
    finally:
        window.resize(before)


def python_errors(first=0):
    """Tracebacks and errors of Python's in the application's log, from entry `first` on."""
    log = slicer.app.errorLogModel()
    entries = [log.logEntryDescription(n) for n in range(first, log.logEntryCount())]
    return [text for text in entries if re.search(r"Traceback|^\w+(Error|Warning): |\.py:\d+: ", text, re.M)]


def console_examples(page):
    """The page's Python blocks that need the application, in order."""
    blocks = re.findall(r"^```python\n(.*?)^```", Path(page).read_text(encoding="utf-8"), re.M | re.S)
    return [block for block in blocks if block.startswith(CONSOLE_MARK)]


def prepare_for_pictures():
    """A window of one size, without what has nothing to do with the modules."""
    slicer.util.mainWindow().setGeometry(0, 0, 1440, 900)
    slicer.util.setDataProbeVisible(False)
    slicer.util.setApplicationLogoVisible(False)
    slicer.util.setModuleHelpSectionVisible(False)
    slicer.util.setStatusBarVisible(False)


def capture(path, widget=None, turns=8):
    """Save a picture of the main window, or of one widget."""
    for _ in range(turns):  # a change of size climbs one level of the layouts in each turn of the event loop
        settle()
        slicer.util.forceRenderAllViews()
    assert (widget or slicer.util.mainWindow()).grab().save(str(path), "PNG", 0)  # 0 compresses most


class StallMeter:
    """`with StallMeter() as meter:` leaves in `meter.longest` the seconds for which the window was deaf."""

    def __enter__(self):
        self.longest, self._last = 0.0, time.perf_counter()
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._tick)
        self._timer.start(5)
        return self

    def __exit__(self, *_error):
        self._tick()
        self._timer.stop()

    def _tick(self):
        now = time.perf_counter()
        self.longest, self._last = max(self.longest, now - self._last), now


class ApplicationTest(unittest.TestCase):
    """Starts from an empty scene with an empty `self.folder`, and fails if Python logs an error."""

    def setUp(self):
        self._first_entry = slicer.app.errorLogModel().logEntryCount()
        slicer.mrmlScene.Clear(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="scène ")))

    def tearDown(self):
        slicer.mrmlScene.Clear(0)
        settle()
        self.assertEqual(python_errors(self._first_entry), [])

    def save_and_reopen(self):
        path = str(self.folder / "saved scene.mrb")
        self.assertTrue(slicer.util.saveScene(path))
        slicer.mrmlScene.Clear(0)
        settle()
        slicer.util.loadScene(path)
        settle()
