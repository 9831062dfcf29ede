"""Random probes and media, for training and for testing on what was not tuned to."""

from dataclasses import replace
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.simulation.probe import Probe
from FreehandSpeckleTrackingLib.simulation.tissue import Layer, Tissue, bone, vessel


def random_probe(rng: np.random.Generator, *, fan: bool = False, **fixed: Any) -> Probe:
    """A probe with a little noise and no post-processing. `fixed` sets any of its fields."""
    scale = rng.uniform(0.8, 1.3)
    pixel = scale * rng.uniform(0.1, 0.14)
    probe = Probe(
        spacing=(pixel, pixel),
        frequency=rng.uniform(6, 8) / scale,
        axial_width=scale * rng.uniform(0.12, 0.18),
        lateral_width=scale * rng.uniform(0.22, 0.36),
        elevational_width=scale * rng.uniform(0.35, 0.6),
        focus=rng.uniform(0.35, 0.65),
        lateral_spread=rng.uniform(1.1, 1.5),
        elevational_spread=rng.uniform(1.2, 1.7),
        elevational_exponent=rng.uniform(1.7, 2.5),
        fan_angle=rng.uniform(50, 70) if fan else 0.0,
        fan_radius=pixel * fixed.get("shape", Probe.shape)[1] * rng.uniform(0.2, 0.35),
        noise=rng.uniform(0.02, 0.1),
        noise_growth=rng.uniform(3, 9),
        band_limited_noise=bool(rng.random() < 0.5),
        dynamic_range=rng.uniform(50, 70),
        headroom=rng.uniform(20, 26),
        curvature=rng.uniform(0, 0.7),
    )
    return replace(probe, **fixed)


def random_tissue(rng: np.random.Generator, probe: Probe | None = None, **fixed: Any) -> Tissue:
    """Textured tissue with strong scatterers and layers, and at times a vessel, bone or gel gap,
    laid out in the view of `probe`. `fixed` sets any of its fields."""
    probe = probe or Probe()
    (middle, top), depth, width = probe.face, probe.depth, probe.size[0]

    def somewhere(shallowest: float, deepest: float) -> tuple[float, float, float]:
        return middle + width * rng.uniform(-0.3, 0.3), top + depth * rng.uniform(shallowest, deepest), 0.0

    layers = tuple(
        Layer(
            depth=top + depth * rng.uniform(0.05, 0.95),
            thickness=rng.uniform(0.2, 0.7),
            echo=rng.uniform(2, 5),
            specular=rng.uniform(2, 8) * bool(rng.random() < 0.5),
            slope=(rng.normal(0, 0.06), rng.normal(0, 0.03)),
            waviness=rng.uniform(0.1, 0.5),
        )
        for _ in range(rng.integers(1, 5))
    )
    inclusions = []
    if rng.random() < 0.5:
        inclusions.append(
            vessel(somewhere(0.3, 0.6), depth * rng.uniform(0.05, 0.1), (0, rng.normal(0, 8), 0))
        )
    if rng.random() < 0.3:
        inclusions.append(bone(somewhere(0.9, 1.05), depth * rng.uniform(0.12, 0.22)))
    tissue = Tissue(
        echo=10 ** rng.uniform(-0.4, 0.1),
        sparse_share=rng.uniform(0, 0.7),
        sparse_density=10 ** rng.uniform(-0.7, 0.5),
        texture=rng.uniform(1, 5),
        texture_size=(rng.uniform(1, 3), rng.uniform(0.4, 1), rng.uniform(1.5, 8)),
        layers=layers,
        inclusions=tuple(inclusions),
        gel_gap=depth * rng.uniform(0.01, 0.04) * bool(rng.random() < 0.3),
    )
    return replace(tissue, **fixed)
