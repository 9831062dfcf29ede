"""How many true pairs and impostors are called reliable, on the subjects that set the limits and the others.

python -m Testing.Benchmarks.registration_verdicts [tuning | held-out] [--repeat]

About 4 minutes of one core. --repeat also tries another seed and swaps the volumes, in three times as
long. Each pair that gets the wrong verdict, or a changed one, is listed.
"""

import sys
from collections import defaultdict

from MIRegistrationCovarianceLib import register
from Testing.MIRegistrationCovariance.impostors import cases

GROUPS = {"tuning": False, "held-out": True}


def swapped(pair):
    return {"fixed": pair["moving"], "moving": pair["fixed"], "moving_mask": pair.get("fixed_mask")}


def verdicts(case, repeat):
    pair = case.make()
    runs = [pair, pair | {"seed": 1}, swapped(pair) | {"seed": 2}] if repeat else [pair]
    return [register(**run).verdict for run in runs]


def main(*arguments):
    groups = [group for group in GROUPS if group in arguments] or list(GROUPS)
    outcomes = defaultdict(lambda: {group: [] for group in groups})
    for group in groups:
        for case in (case for case in cases() if case.held_out == GROUPS[group]):
            found = verdicts(case, "--repeat" in arguments)
            passed = [verdict.reliable for verdict in found]
            outcomes[case.kind][group].append(passed)
            if len(set(passed)) > 1 or (passed[0] == case.is_impostor and "but" not in case.kind):
                reasons = [reason for verdict in found for reason in verdict.reasons]
                print(f"- {case.kind}, {case.name}: {passed} {reasons[:1]}", flush=True)
    print("\n| Pairs |", *(f"Reliable, {group} | Changed |" for group in groups))
    print("|---|" + "---|---|" * len(groups))
    for kind, by_group in outcomes.items():
        cells = (
            f"{sum(runs[0] for runs in rows)} of {len(rows)} | {sum(len(set(runs)) > 1 for runs in rows)} |"
            for rows in by_group.values()
        )
        print(f"| {kind} |", *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
