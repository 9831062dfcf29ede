"""The options of `register`."""

from dataclasses import dataclass

from ImagePoseLib.settings import check_settings, setting

COVARIANCE_KINDS = ("total", "noise", "bound")

DOF_HELP = "6 fits translation and rotation; 9 adds a scale along each axis."
SEARCH_HELP = "Try every orientation and position. Without it, the result stays near the start."
SEED_HELP = "Seed of the random numbers. The same seed gives the same result."


@dataclass(frozen=True)
class RegistrationSettings:
    dof: int = setting(6, DOF_HELP, choices=(6, 9))
    tolerance: float = setting(
        0.0,
        "The result is unreliable if the 95% error at any target is larger than this; 0 sets no tolerance.",
        minimum=0,
        maximum=100,
        unit="mm",
    )
    search: bool = setting(True, SEARCH_HELP)
    seed: int = setting(0, SEED_HELP, minimum=0, maximum=2**31 - 1)

    def __post_init__(self) -> None:
        check_settings(self)
