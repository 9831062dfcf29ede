"""Laporte and Arbel's experiment in simulation: `python -m Testing.Benchmarks.published_experiment`."""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

import FreehandSpeckleTrackingLib as library
from FreehandSpeckleTrackingLib.geometry.pose_chain import OUT_OF_PLANE, chain_steps, in_space, pivot_of
from FreehandSpeckleTrackingLib.out_of_plane.published.distances import pair_distances
from FreehandSpeckleTrackingLib.out_of_plane.published.measurements import measure
from FreehandSpeckleTrackingLib.out_of_plane.published.model import fit_model
from FreehandSpeckleTrackingLib.out_of_plane.published.solver import measure_distances, solve
from ImagePoseLib.report.drawing import column, row, save_png
from ImagePoseLib.report.plots import VERMILION, Series, legend, plot
from ImagePoseLib.rigid import transform_points
from Testing.Benchmarks import stage_scans as scans
from Testing.Benchmarks.anova import bonferroni, mixed_anova

PUBLISHED = ("nn", "nms", "hyp-k1", "hyp-k2", "hyp-k3")
DISTANCES = np.arange(0.1, 2.01, 0.1)  # mm, of the error curves


def all_frames(sweep):
    """Their numbers, and no in-plane motion between them, as the paper assumes."""
    return np.arange(len(sweep)), np.zeros((len(sweep) - 1, 3))


def relative_error(poses, truth, model):
    """mTRE at the patches' centres over all frames, in percent of the scan's length."""
    centres = in_space(model.grid.centres_mm[model.patches])
    misses = transform_points(poses, centres) - transform_points(truth, centres)
    return 100 * np.linalg.norm(misses, axis=-1).mean() / truth[-1, 2, 3]


def published_poses(model, distances, method):
    steps = np.zeros((distances.mean.shape[1] - 1, 6))
    steps[:, OUT_OF_PLANE] = solve(model, distances, method).steps
    return chain_steps(steps, pivot_of(model.grid.region.outline))


def error_curves(sweep, model):
    """(2, distances) median percent error of single distances, without and with adaptation."""
    sweep, lags = sweep.part(0, 50), range(1, len(DISTANCES) + 1)
    frames, in_plane = all_frames(sweep)
    measured = measure(sweep, frames, model.grid, model.compression, in_plane, lags, down_to=-1)
    means = [np.abs(pair_distances(model, measured, adapt=adapt).mean) for adapt in (False, True)]
    return 100 * (np.nanmedian(means, axis=(2, 3)) / DISTANCES - 1)


def run(probe, methods, count, cache):
    """Errors [tissue, scan, method], and each tissue's mean error curves."""
    phantom = scans.phantom_scan(probe, cache)
    model = fit_model(phantom, phantom.region, phantom.poses, *all_frames(phantom))
    calibration = library.calibrate(phantom, step=scans.PHANTOM_STEP) if "joint" in methods else None
    errors = np.empty((len(scans.TISSUES), count, len(methods)))
    curves = [[] for _ in scans.TISSUES]
    for tissue, number in tqdm(list(np.ndindex(errors.shape[:2])), disable=None):
        sweep = scans.tissue_scan(probe, scans.TISSUES[tissue], number, cache)
        if set(methods) & set(PUBLISHED):
            distances = measure_distances(sweep, model, *all_frames(sweep))
        for place, method in enumerate(methods):
            joint = method == "joint"
            poses = (
                library.track(sweep, calibration, direction=1).poses
                if joint
                else published_poses(model, distances, method)
            )
            errors[tissue, number, place] = relative_error(poses, sweep.poses, model)
        if sweep.poses[1, 2, 3] == DISTANCES[0]:
            curves[tissue].append(error_curves(sweep, model))
    return errors, np.mean(curves, axis=1)


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print()


def print_errors(errors, methods):
    groups = {"all": errors, **dict(zip(scans.TISSUES, errors, strict=True))}
    groups |= {f"{step} mm": errors[:, k :: len(scans.STEPS)] for k, step in enumerate(scans.STEPS)}
    rows = [
        [name, *(f"{each.mean():.1f} ± {each.std():.1f}" for each in group.reshape(-1, len(methods)).T)]
        for name, group in groups.items()
    ]
    print_table(["mTRE, % of length", *methods], rows)


def print_statistics(errors):
    """Of the five published methods, as in the paper."""
    names = {"between": "tissue", "within": "method", "interaction": "method x tissue"}
    effects = mixed_anova(errors).items()
    rows = [
        [names[name], f"F({df}, {error}) = {ratio:.1f}", f"{p:.2g}"]
        for name, (ratio, df, error, p) in effects
    ]
    print_table(["Effect", "F", "p"], rows)
    by_method = bonferroni(
        dict(zip(PUBLISHED, errors.reshape(-1, len(PUBLISHED)).T, strict=True)), paired=True
    )
    by_tissue = bonferroni(dict(zip(scans.TISSUES, errors.mean(axis=2), strict=True)), paired=False)
    rows = [[f"{a} - {b}", f"{gap:+.1f}", f"{p:.2g}"] for (a, b), (gap, p) in (by_method | by_tissue).items()]
    print_table(["Comparison", "Difference, % of length", "Bonferroni p"], rows)


def draw_curves(curves, path):
    panels = []
    for tissue, (nominal, adapted) in zip(scans.TISSUES, curves, strict=True):
        series = [
            Series(DISTANCES, 0 * DISTANCES, colour="#aaaaaa"),
            Series(DISTANCES, nominal, colour=VERMILION, label="phantom's model"),
            Series(DISTANCES, adapted, label="adapted to the medium"),
        ]
        panels.append(
            plot(series, f"{tissue} tissue (simulated)", "true distance (mm)", "median error (%)", (330, 270))
        )
    figure = row(panels)
    save_png(column([figure, legend(series, figure.width)]), path)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=(*PUBLISHED, "joint"), default=(*PUBLISHED, "joint"))
    parser.add_argument("--scans", type=int, default=scans.SCANS_PER_TISSUE, help="of each tissue; 4 or more")
    parser.add_argument(
        "--video-noise", type=float, nargs="+", default=(3, 6), help="grey levels; a run each"
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps the simulated scans (0.5 GB a run)")
    parser.add_argument("--figure", type=Path, help="where to draw the first run's error against distance")
    options = parser.parse_args(arguments)
    methods = tuple(options.methods)
    for number, noise in enumerate(options.video_noise):
        errors, curves = run(scans.sector_probe(float(noise)), methods, options.scans, options.cache)
        print(f"### Video noise of {noise:g} grey levels\n")
        print_errors(errors, methods)
        if set(PUBLISHED) <= set(methods):
            print_statistics(errors[..., [methods.index(method) for method in PUBLISHED]])
        if options.figure and number == 0:
            draw_curves(curves, options.figure)


if __name__ == "__main__":
    main()
