"""Whether the error bars hold, on pairs with exact truth that are made from real anatomy.

python -m Testing.Benchmarks.registration_coverage [PAIRS] [distortion | regions | assess]

About 3 minutes of one core for the default, which is 15 pairs in each row.
"""

import sys

import numpy as np

from ImagePoseLib.statistics import RADIUS_95
from MIRegistrationCovarianceLib import assess, register
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS
from Testing.MIRegistrationCovariance.local_motion import PROFILES, with_moved_region
from Testing.MIRegistrationCovariance.truth import FIELDS, binned, errors, random_motion, scan, true_pair

ANATOMIES = {  # with the factors by which each is binned
    "brain/t1.nii.gz": (1, 1, 1),
    "pork/t2.nrrd": (1, 1, 1),
    "prostate/t2_first.nrrd": (2, 2, 1),
    "heads/d_t1.nrrd": (1, 1, 1),
    "thigh/t1.nii.gz": (1, 1, 1),
}


def pair_of(seed, **options):
    name, factors = list(ANATOMIES.items())[seed % len(ANATOMIES)]
    return true_pair(binned(scan(name), factors), seed, **options)


def distances(result, pair):
    """How far the anatomy at the targets truly is from its match."""
    missed = errors(result.moving_to_fixed, pair.moving_to_fixed, pair.targets)
    return np.linalg.norm(missed - pair.distortions, axis=1)


def header(*titles):
    print("\n|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def distortion_trial(pair):
    result = register(pair.fixed, pair.moving)
    missed = errors(result.moving_to_fixed, pair.moving_to_fixed, pair.targets)
    found = {
        "reliable": result.verdict.reliable,
        "actual": np.square(missed).sum(axis=1).mean(),
        "predicted": np.trace(result.target_covariance(pair.targets), axis1=1, axis2=2).mean(),
        "covered": np.mean(distances(result, pair) < result.error_95(pair.targets)),
        "bar": np.median(result.error_95(pair.targets)),
    }
    for kind in COVARIANCE_KINDS:
        whitened = np.linalg.solve(result.target_covariance(pair.targets, kind), missed[:, :, None])[:, :, 0]
        found[kind] = np.mean((whitened * missed).sum(axis=1) < RADIUS_95**2)
    return found


def distortion(count):
    """All but the first figure are of the reliable pairs."""
    held = (f"Transform inside `{kind}`" for kind in COVARIANCE_KINDS)
    header("Distortion", "Reliable", "Within `error_95`", "Median `error_95`", *held, "Predicted / actual")
    for title, options in {
        "none": {"distortion": (0, 0)},
        **{kind: {"kind": kind} for kind in FIELDS},
    }.items():
        trials = [distortion_trial(pair_of(seed, **options)) for seed in range(count)]
        of = {key: np.array([trial[key] for trial in trials if trial["reliable"]]) for key in trials[0]}
        row(
            title,
            f"{len(of['reliable'])} of {count}",
            f"{of['covered'].mean():.1%}",
            f"{np.median(of['bar']):.2f} mm",
            *(f"{of[kind].mean():.1%}" for kind in COVARIANCE_KINDS),
            f"{np.sqrt(of['predicted'].mean() / of['actual'].mean()):.2f}",
        )


def region_trial(seed, pair, profile):
    """Error bars over true errors within 8 mm of the region's centre, and the bars 45 mm or more from it."""
    rng = np.random.default_rng(seed)
    centre = pair.targets[np.argsort(np.linalg.norm(pair.targets - pair.targets.mean(axis=0), axis=1))[10]]
    direction, *arms = (vector / np.linalg.norm(vector) for vector in rng.standard_normal((21, 3)))
    fixed, shifts = with_moved_region(pair.fixed, centre, rng.uniform(2, 4) * direction, profile=profile)
    result = register(fixed, pair.moving)
    inside = centre + 8 * np.cbrt(rng.random((20, 1))) * arms
    missed = shifts(inside) + errors(result.moving_to_fixed, pair.moving_to_fixed, inside + shifts(inside))
    still = pair.targets[np.linalg.norm(pair.targets - centre, axis=1) > 45]
    return result.error_95(inside) / np.linalg.norm(missed, axis=1), result.error_95(still)


def regions(count):
    header(
        "Anatomy",
        "Regions",
        "Within `error_95`",
        "Bar / error, median",
        "Over twofold",
        "Still parts: median, 90%",
    )
    trials = [
        [region_trial(seed, pair, profile) for profile in list(PROFILES)[seed % 2 :: 2]]
        for seed, pair in ((seed, pair_of(seed, distortion=(0, 0))) for seed in range(count))
    ]
    groups = {name: trials[first :: len(ANATOMIES)] for first, name in enumerate(ANATOMIES)} | {"all": trials}
    for name, group in groups.items():
        ratios, still = map(
            np.concatenate, zip(*(trial for of_pair in group for trial in of_pair), strict=True)
        )
        row(
            name,
            sum(map(len, group)),
            f"{np.mean(ratios > 1):.0%}",
            f"{np.median(ratios):.2f}",
            f"{np.mean(ratios > 2):.0%}",
            "{:.2f}, {:.2f} mm".format(*np.quantile(still, (0.5, 0.9), method="lower")),
        )


def assessments(count):
    header(
        "Distortion",
        "Within `error_95`",
        "At most twice the error plus 1 mm",
        "Median excess",
        "Gross ones reliable",
    )
    for title, options in (("none", {"distortion": (0, 0)}), ("usual", {})):
        bars, actual, gross = [], [], []
        for seed in range(count):
            rng, pair = np.random.default_rng(seed), pair_of(seed, **options)
            centre = pair.targets.mean(axis=0)
            result = assess(pair.fixed, pair.moving, random_motion(rng, centre, 6, 3) @ pair.moving_to_fixed)
            small = distances(result, pair) < 8
            bars.extend(result.error_95(pair.targets)[small])
            actual.extend(distances(result, pair)[small])
            if seed % 3 == 0:
                wrong = random_motion(rng, centre, 0, 30 * seed / count) @ pair.moving_to_fixed
                wrong[seed % 9 // 3, 3] += 15
                gross.append(assess(pair.fixed, pair.moving, wrong).verdict.reliable)
        bars, actual = np.array(bars), np.array(actual)
        row(
            title,
            f"{np.mean(actual < bars):.1%}",
            f"{np.mean(bars <= 2 * actual + 1):.1%}",
            f"{np.median(bars - actual):.2f} mm",
            f"{sum(gross)} of {len(gross)}",
        )


def main(*arguments):
    count = next((int(argument) for argument in arguments if argument.isdigit()), 15)
    parts = {"distortion": distortion, "regions": regions, "assess": assessments}
    for name in [name for name in parts if name in arguments] or parts:
        parts[name](count)


if __name__ == "__main__":
    main(*sys.argv[1:])
