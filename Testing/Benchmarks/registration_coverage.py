"""Coverage and accuracy on pairs with exact truth, made from real anatomy.

python -m Testing.Benchmarks.registration_coverage [PAIRS [PAIRS_FOR_ELASTIX]]

About 7 minutes of one core for the default 200 and 40. No distortion, and each other kind of it, get a
quarter as many pairs.
"""

import sys

import numpy as np
from scipy.spatial.transform import Rotation

from ImagePoseLib.statistics import RADIUS_95
from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS
from Testing.Benchmarks.registration_peers import elastix
from Testing.MIRegistrationCovariance.truth import ANATOMIES, FIELDS, errors, rms_error, scan, true_pair


def held(missed, covariances):
    whitened = np.linalg.solve(covariances, missed[:, :, None])[:, :, 0]
    return np.mean((whitened * missed).sum(axis=1) < RADIUS_95**2)


def rigid_part(pair):
    """RMS mm of the rigid motion that best fits the distortion at the targets."""
    arms, shift = pair.targets - pair.targets.mean(axis=0), pair.distortions.mean(axis=0)
    turn = Rotation.align_vectors(arms + pair.distortions - shift, arms)[0]
    return np.sqrt(np.square(turn.apply(arms) - arms + shift).sum(axis=1).mean())


def trial(seed, with_elastix, **options):
    pair = true_pair(scan(ANATOMIES[seed % len(ANATOMIES)]), seed, **options)
    result = register(pair.fixed, pair.moving)
    missed = errors(result.moving_to_fixed, pair.moving_to_fixed, pair.targets)
    row = {
        "error": rms_error(result.moving_to_fixed, pair.moving_to_fixed, pair.targets),
        "rigid part": rigid_part(pair),
        "reliable": result.verdict.reliable,
        "anatomy": np.mean(np.linalg.norm(missed - pair.distortions, axis=1) < result.error_95(pair.targets)),
    }
    for kind in COVARIANCE_KINDS:
        row[f"{kind} held"] = held(missed, result.target_covariance(pair.targets, kind))
        row[f"{kind} squared"] = np.mean(result.rms_error(pair.targets, kind) ** 2)
    peer = elastix(pair.fixed, pair.moving) if with_elastix else np.full((4, 4), np.nan)
    return row | {"elastix": rms_error(peer, pair.moving_to_fixed, pair.targets)}


def report(title, rows):
    column = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    error, compared = column["error"], np.isfinite(column["elastix"])
    print(f"\n{title}: {len(rows)} pairs, {column['reliable'].sum()} reliable, worst {error.max():.2f} mm.\n")
    print("| Covariance | Targets in the 95% ellipsoid | Predicted / actual RMS error |\n|---|---|---|")
    for kind in COVARIANCE_KINDS:
        ratio = np.sqrt(column[f"{kind} squared"].mean() / np.mean(error**2))
        print(f"| `{kind}` | {column[f'{kind} held'].mean():.1%} | {ratio:.2f} |")
    print(f"\n`error_95` holds {column['anatomy'].mean():.1%} of targets with their own distortion added.")
    if compared.any():
        ours, theirs = np.median(error[compared]), np.median(column["elastix"][compared])
        print(f"Median error on {compared.sum()} pairs: {ours:.3f} mm, elastix {theirs:.3f} mm.")
        print(f"The distortion's rigid part: {np.median(column['rigid part'][compared]):.3f} mm.", flush=True)


def main(count=200, compared=40):
    report("Distorted", [trial(seed, seed < compared) for seed in range(count)])
    report("Undistorted", [trial(seed, seed < compared / 2, distortion=(0, 0)) for seed in range(count // 4)])
    for kind in list(FIELDS)[1:]:
        report(kind.capitalize(), [trial(seed, False, kind=kind) for seed in range(count // 4)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
