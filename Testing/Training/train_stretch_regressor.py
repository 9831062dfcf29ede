"""Train the regressor of r_e on simulated media: `python -m Testing.Training.train_stretch_regressor`.

As in the paper, the training scans are free of noise. It takes about a minute and rewrites
FreehandSpeckleTrackingLib/data/stretch_regressor.json.
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

import FreehandSpeckleTrackingLib
from FreehandSpeckleTrackingLib.out_of_plane.published.features import gaussian_length
from FreehandSpeckleTrackingLib.out_of_plane.published.measurements import grid_over, measure
from FreehandSpeckleTrackingLib.out_of_plane.published.regression import REGRESSOR_FILE
from FreehandSpeckleTrackingLib.simulation import Tissue, random_probe, random_tissue, simulate, stage_path
from Testing.Training.pseudo_inputs import fit_regressor

SEED = 20100920
PROBES, HELD_OUT_PROBES, MEDIA = 24, 6, 10
PSEUDO_INPUTS = 30
LAGS = np.arange(1, 7)
STEP_IN_WIDTHS = 0.35


def scan(probe, tissue, frames, rng):
    step = STEP_IN_WIDTHS * probe.elevational_width
    sweep = simulate(probe, tissue, stage_path(frames, step), seed=int(rng.integers(1 << 62)))
    compression = 255 / probe.dynamic_range * 10 / np.log(10)
    in_plane = np.zeros((frames - 1, 3))
    return (
        sweep,
        step,
        lambda grid: measure(sweep, np.arange(frames), grid, compression, in_plane, LAGS, down_to=-1),
    )


def varied_medium(probe, rng):
    """From the phantom through sparse and textured media to layered tissue."""
    kind = rng.integers(6)
    if kind == 0:
        return Tissue()
    if kind == 1:
        return Tissue(sparse_share=rng.uniform(0, 0.95), sparse_density=10 ** rng.uniform(-0.7, 0.7))
    plain = {"layers": ()} if kind == 2 else {}
    return random_tissue(rng, probe, inclusions=(), gel_gap=0, **plain)


def examples(rng, media=MEDIA):
    """Log features and log r_e of each patch in the middle frame of short scans with one random probe."""
    shape = tuple(rng.integers(160, 260, 2).tolist())
    probe = random_probe(rng, shape=shape, noise=0)
    phantom, step, measure_on = scan(probe, Tissue(), 60, rng)
    grid = grid_over(phantom.region)
    measured = measure_on(grid)
    nominal_features = np.nanmedian(measured.features, axis=0)
    nominal_lengths = gaussian_length(step * LAGS, np.nanmean(measured.correlations, axis=1).T)
    middle, rows = LAGS[-1], []
    for _ in range(media):
        measured = scan(probe, varied_medium(probe, rng), 2 * middle + 1, rng)[2](grid)
        curves = (measured.correlations[:, middle] + measured.correlations[LAGS - 1, middle - LAGS]) / 2
        stretch = gaussian_length(step * LAGS, curves.T) / nominal_lengths
        rows.append(np.log(np.column_stack([measured.features[middle] / nominal_features, stretch])))
    rows = np.concatenate(rows)
    return rows[np.isfinite(rows).all(axis=1)]


def main():
    *probe_rngs, fit_rng = np.random.default_rng(SEED).spawn(PROBES + HELD_OUT_PROBES + 1)
    tables = [examples(rng) for rng in probe_rngs]
    training, held_out = np.concatenate(tables[:PROBES]), np.concatenate(tables[PROBES:])
    regressor = fit_regressor(training[:, :4], training[:, 4], PSEUDO_INPUTS, fit_rng)
    arrays = {name: np.round(values, 6).tolist() for name, values in asdict(regressor).items()}
    lines = ",\n".join(f'  "{name}": {json.dumps(values)}' for name, values in arrays.items())
    (Path(FreehandSpeckleTrackingLib.__file__).parent / "data" / REGRESSOR_FILE).write_text(
        f"{{\n{lines}\n}}\n"
    )
    before, after = held_out[:, 4], held_out[:, 4] - regressor.predict(held_out[:, :4])
    print(
        f"{len(training)} training patches; RMS error of ln r_e on {len(held_out)} patches of other probes:"
    )
    print(
        f"{np.sqrt(np.mean(before**2)):.3f} without the regressor, {np.sqrt(np.mean(after**2)):.3f} with it"
    )


if __name__ == "__main__":
    main()
