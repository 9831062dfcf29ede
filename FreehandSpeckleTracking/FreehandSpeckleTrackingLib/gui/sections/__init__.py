"""The parts of the panel."""

from FreehandSpeckleTrackingLib.gui.sections.calibration_list import CalibrationsSection
from FreehandSpeckleTrackingLib.gui.sections.display import DisplaysSection
from FreehandSpeckleTrackingLib.gui.sections.frames import FramesSection
from FreehandSpeckleTrackingLib.gui.sections.live import LiveSection
from FreehandSpeckleTrackingLib.gui.sections.markup_tools import RegionBox, Ruler
from FreehandSpeckleTrackingLib.gui.sections.measure import MeasuringSection
from FreehandSpeckleTrackingLib.gui.sections.new_calibration import CalibratingSection
from FreehandSpeckleTrackingLib.gui.sections.open import OpeningSection
from FreehandSpeckleTrackingLib.gui.sections.reconstruct import RunningSection
from FreehandSpeckleTrackingLib.gui.sections.region import RegionSection
from FreehandSpeckleTrackingLib.gui.sections.tracker import TrackerSection
from FreehandSpeckleTrackingLib.gui.sections.verdict import OutcomeSection

__all__ = [
    "CalibratingSection",
    "CalibrationsSection",
    "DisplaysSection",
    "FramesSection",
    "LiveSection",
    "MeasuringSection",
    "OpeningSection",
    "OutcomeSection",
    "RegionBox",
    "RegionSection",
    "Ruler",
    "RunningSection",
    "TrackerSection",
]
