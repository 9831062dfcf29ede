"""Scans that are just large enough to track, so that the scene's tests stay quick."""

from pathlib import Path

from FreehandSpeckleTrackingLib import calibrate, scene
from FreehandSpeckleTrackingLib.simulation import Probe, Tissue, freehand_path, simulate, stage_path

KEPT_SCENE = Path(__file__).with_name("sweep-version-1.mrb")
PROBE = Probe(shape=(112, 128))


def small_sweep():
    return simulate(PROBE, Tissue(), freehand_path(40, 0.2, probe=PROBE, tilt=1, seed=3), seed=3)


def small_calibration():
    return calibrate(simulate(PROBE, Tissue(), stage_path(60, 0.1), seed=1), step=0.1)


def reconstruct(sweep, calibration, **options):
    job = scene.ReconstructionJob(sweep, calibration, **{"direction": 1, **options})
    return scene.completed(job.storing(job.compute()))
