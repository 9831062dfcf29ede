"""The options of `register`."""

from dataclasses import dataclass

from ImagePoseLib.settings import check_settings, setting

COVARIANCE_KINDS = ("total", "noise", "bound")
METRICS = ("auto", "global", "local")
# Hounsfield units. Bone starts above contrast-free soft tissue; soft tissue is the usual abdominal window.
CT_WINDOWS = {"bone": (150, 1500), "soft-tissue": (-160, 240)}

DOF_HELP = (
    "3 fits translation; 4 adds a turn about the anterior axis, as a couch makes; "
    "6 fits translation and rotation; 9 adds a scale along each axis."
)
SEARCH_HELP = "Try every orientation and position. Without it, the result stays near the start."
SEED_HELP = "Seed of the random numbers. The same seed gives the same result."


@dataclass(frozen=True)
class RegistrationSettings:
    dof: int = setting(6, DOF_HELP, choices=(3, 4, 6, 9))
    tolerance: float = setting(
        0.0,
        "The result is unreliable if the 95% error at any target is larger than this; 0 sets no tolerance.",
        minimum=0,
        maximum=100,
        unit="mm",
    )
    search: bool = setting(True, SEARCH_HELP)
    seed: int = setting(0, SEED_HELP, minimum=0, maximum=2**31 - 1)
    metric: str = setting(
        "auto",
        "global compares grey values through one joint histogram. local compares fine structure, for pairs "
        "that share little, such as PET and CT or ultrasound and MR. auto chooses from the images.",
        choices=METRICS,
    )
    ct_window: str = setting(
        "full",
        "Which CT values are matched: the full range, bone (150 to 1500 HU) or soft tissue (-160 to 240 HU, "
        "with bone left out).",
        choices=("full", *CT_WINDOWS),
    )
    different_patients: bool = setting(
        False, "The volumes' patient IDs differ on purpose. Otherwise that makes the result unreliable."
    )

    def __post_init__(self) -> None:
        check_settings(self)
