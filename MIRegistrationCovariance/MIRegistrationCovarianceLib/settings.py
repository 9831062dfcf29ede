"""The options of `register` and `monte_carlo`."""

from dataclasses import dataclass

from ImagePoseLib.settings import check_settings, setting

COVARIANCE_KINDS = ("total", "noise", "bound")

_DOF_HELP = "6 fits translation and rotation; 9 adds a scale along each axis."
_SEARCH_HELP = "Try every orientation and position. Without it, the result stays near the start."
_SEED_HELP = "Seed of the random numbers. The same seed gives the same result."


@dataclass(frozen=True)
class RegistrationSettings:
    dof: int = setting(6, _DOF_HELP, choices=(6, 9))
    tolerance: float = setting(
        0.0,
        "The result is unreliable if the 95% error at any target is larger than this; 0 sets no tolerance.",
        minimum=0,
        maximum=100,
        unit="mm",
    )
    search: bool = setting(True, _SEARCH_HELP)
    seed: int = setting(0, _SEED_HELP, minimum=0, maximum=2**31 - 1)

    def __post_init__(self) -> None:
        check_settings(self)


@dataclass(frozen=True)
class StudySettings:
    dof: int = setting(9, _DOF_HELP, choices=(6, 9))
    levels: int = setting(10, "Number of evenly spaced levels of added noise.", minimum=2, maximum=100)
    trials: int = setting(
        100, "Registrations at each level. Bromiley and Thacker ran 1,000.", minimum=3, maximum=100_000
    )
    largest_noise: float = setting(
        15.0,
        "Standard deviation of the noise at the last level, as a share of each volume's intensity range.",
        minimum=0.01,
        maximum=100,
        unit="%",
    )
    search: bool = setting(True, f"{_SEARCH_HELP} Only the first, noiseless registration searches.")
    seed: int = setting(0, _SEED_HELP, minimum=0, maximum=2**31 - 1)

    def __post_init__(self) -> None:
        check_settings(self)
