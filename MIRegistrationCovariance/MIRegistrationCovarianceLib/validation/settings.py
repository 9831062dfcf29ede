"""The options of `monte_carlo`."""

from dataclasses import dataclass

from ImagePoseLib.settings import check_settings, setting
from MIRegistrationCovarianceLib.settings import SEARCH_HELP, SEED_HELP


@dataclass(frozen=True)
class StudySettings:
    dof: int = setting(9, "6 fits translation and rotation; 9 adds a scale along each axis.", choices=(6, 9))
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
    search: bool = setting(True, f"{SEARCH_HELP} Only the first, noiseless registration searches.")
    seed: int = setting(0, SEED_HELP, minimum=0, maximum=2**31 - 1)
    method: str = setting(
        "default",
        "Which estimator is studied. default is the one that register uses; published is Bromiley and "
        "Thacker's, plain mutual information over every voxel at one resolution.",
        choices=("default", "published"),
    )

    def __post_init__(self) -> None:
        check_settings(self)
