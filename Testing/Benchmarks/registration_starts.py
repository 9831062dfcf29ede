"""Registration from any orientation and up to 100 mm away, with its verdicts.

python -m Testing.Benchmarks.registration_starts [TRIALS]

About a minute and a half for the default 8 trials a case. A result is right within 5 mm RMS, as a slab of a
deformed pair has its own optimum. A real pair has no truth: its reference is our own answer from its headers,
so those rows show only that the answer does not depend on the start. The brain's EPI is mirrored as supplied,
so that pair has no right answer, and any reliable result of it counts as wrong.
"""

import sys

import numpy as np

from ImagePoseLib import Volume
from MIRegistrationCovarianceLib import register
from Testing.MIRegistrationCovariance.truth import (
    ANATOMIES,
    cropped,
    moved,
    random_motion,
    real_pair,
    resampled,
    rms_error,
    scan,
    true_pair,
)

RIGHT_WITHIN = 5.0
OWN = "our own answer"


def cases():
    """Name, reference, a function from the trial to fixed, moving, truth and options, and how to move."""
    for name in ("flipped brain", "pork", "prostate", "skull-phantom", "thigh"):
        fixed, moving = real_pair(name)
        truth = register(fixed, moving).moving_to_fixed
        variants = {name: (fixed, moving, truth, {})}
        if name == "flipped brain":
            mask = np.zeros(fixed.array.shape, bool)
            mask[60:120, 76:150, 30:98] = True
            variants[f"{name}, 29 mm slab"] = (fixed, cropped(moving, np.s_[17:25, :, :]), truth, {})
            halves = cropped(fixed, np.s_[:, 80:, :]), cropped(moving, np.s_[:, :44, :])
            variants[f"{name}, half overlap"] = (*halves, truth, {})
            variants[f"{name}, 5% mask"] = (
                fixed,
                moving,
                truth,
                {"fixed_mask": Volume(mask, fixed.ijk_to_ras)},
            )
        for label, case in variants.items():
            yield label, OWN, lambda _, case=case: case, moved
        if name in ("pork", "flipped brain"):
            yield f"{name}, resampled", OWN, lambda _, case=variants[name]: case, resampled
    yield "brain, mirrored as supplied", "none exists", lambda _: (*real_pair("brain"), None, {}), moved

    def simulated(trial):
        pair = true_pair(scan(ANATOMIES[trial % len(ANATOMIES)]), 500 + trial)
        return pair.fixed, pair.moving, pair.moving_to_fixed, {}

    yield "simulated pairs", "exact truth", simulated, moved
    yield "simulated pairs, resampled", "exact truth", simulated, resampled


def main(trials=8):
    print("| Case | Reference | Trials | Right | Right and reliable | Wrong and reliable |\n|" + "---|" * 6)
    rng = np.random.default_rng(0)
    for name, reference, make, move in cases():
        outcomes = []
        for trial in range(trials):
            fixed, moving, truth, options = make(trial)
            motion = random_motion(rng, moving.centre, 100)
            result = register(fixed, move(moving, motion), seed=trial, **options)
            found = result.moving_to_fixed @ motion
            error = np.inf if truth is None else rms_error(found, truth, result.targets)
            outcomes.append((error < RIGHT_WITHIN, result.verdict.reliable))
        right, reliable = np.transpose(outcomes)
        counts = (trials, right.sum(), (right & reliable).sum(), (~right & reliable).sum())
        print(f"| {name} | {reference} |", " | ".join(map(str, counts)), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
