"""The simulated counterpart of Laporte and Arbel's scans: a sector probe on a stage, and three tissues."""

import hashlib
from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib import Sweep, simulation
from FreehandSpeckleTrackingLib.simulation import Layer, Probe, Tissue, simulate, stage_path

FRAMES, SCANS_PER_TISSUE, PHANTOM_STEP = 161, 17, 0.05
STEPS = (0.05, 0.1, 0.15, 0.2)  # mm
TISSUES = ("layered", "fibrous", "dim")


def sector_probe(video_noise):
    """7 MHz and 27 mm deep, as in the paper, whose frames also came through a video grabber."""
    return Probe(
        shape=(208, 272),
        spacing=(0.14, 0.14),
        fan_angle=60,
        fan_radius=10.5,
        curvature=0.4,
        noise=0.04,
        video_noise=video_noise,
    )


def tissue_of(kind, rng):
    """After the paper's pork with its bright fat, its beef, and its turkey of low echogenicity."""
    layers, echo, sparse_share, texture = {
        "layered": (4, 1.0, 0.3, 2.5),
        "fibrous": (2, 1.0, 0.5, 4.0),
        "dim": (1, 0.25, 0.3, 2.0),
    }[kind]
    return Tissue(
        echo=echo * rng.uniform(0.8, 1.25),
        sparse_share=sparse_share * rng.uniform(0.7, 1.3),
        texture=texture * rng.uniform(0.8, 1.2),
        texture_size=(2.0, 0.6, rng.uniform(2, 8)),
        layers=tuple(
            Layer(
                depth=3 + 24 * (k + rng.random()) / layers,
                thickness=rng.uniform(0.25, 0.7),
                echo=rng.uniform(2.5, 5),
                specular=rng.uniform(0, 6),
                slope=(rng.normal(0, 0.08), rng.normal(0, 0.03)),
            )
            for k in range(layers)
        ),
    )


def phantom_scan(probe, cache):
    return _scan(probe, Tissue(), PHANTOM_STEP, 0, cache)


def tissue_scan(probe, kind, number, cache):
    rng = np.random.default_rng([51, TISSUES.index(kind), number])
    return _scan(probe, tissue_of(kind, rng), STEPS[number % len(STEPS)], int(rng.integers(1 << 62)), cache)


def _scan(probe, tissue, step, seed, cache):
    poses = stage_path(FRAMES, step)
    if cache is None:
        return simulate(probe, tissue, poses, seed=seed)
    source = [path.read_text() for path in sorted(Path(simulation.__file__).parent.glob("*.py"))]
    file = (
        cache / f"{hashlib.sha256(repr((source, probe, tissue, step, seed)).encode()).hexdigest()[:16]}.npy"
    )
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, simulate(probe, tissue, poses, seed=seed).frames)
    return Sweep(np.load(file), probe.spacing, np.arange(FRAMES) / probe.frame_rate, poses)
