"""Built-in simulated scans, all from one probe, so that a first result needs no data."""

from FreehandSpeckleTrackingLib.simulation.paths import freehand_path, stage_path
from FreehandSpeckleTrackingLib.simulation.probe import Probe
from FreehandSpeckleTrackingLib.simulation.scanner import simulate
from FreehandSpeckleTrackingLib.simulation.tissue import Layer, Tissue, cyst, vessel
from FreehandSpeckleTrackingLib.sweep import Sweep

PHANTOM_STEP = 0.1  # mm between the phantom's frames
SAMPLE_PROBE = Probe(shape=(224, 256), noise=0.04, dynamic_range=55.0, headroom=27.0)
SAMPLE_CYST = cyst((11.0, 14.0, 14.0), (5.0, 4.0, 6.0))
SAMPLE_VESSEL = vessel((23.5, 17.0, 14.0), 2.5, (5.0, 8.0, 0.0))
SAMPLE_TISSUE = Tissue(
    sparse_share=0.25,
    texture=2.5,
    layers=(
        Layer(1.0, thickness=0.5, echo=3.5, waviness=0.1),
        Layer(5.5, thickness=0.3, echo=4.0, specular=4.0, slope=(0.03, 0.02)),
        Layer(24.5, thickness=0.45, echo=4.5, slope=(-0.05, 0.01), waviness=0.5),
    ),
    inclusions=(SAMPLE_CYST, SAMPLE_VESSEL),
)


def sample_phantom() -> Sweep:
    """A speckle phantom scanned on a stage in steps of `PHANTOM_STEP`, to calibrate with."""
    return simulate(SAMPLE_PROBE, Tissue(), stage_path(80, PHANTOM_STEP), seed=1)


def sample_sweep() -> Sweep:
    """A freehand sweep over `SAMPLE_CYST` and `SAMPLE_VESSEL`, with its true poses."""
    path = freehand_path(160, 0.18, speed_variation=0.4, tilt=2.0, probe=SAMPLE_PROBE, seed=2)
    return simulate(SAMPLE_PROBE, SAMPLE_TISSUE, path, seed=2)
