"""The options of `track` and `compound`."""

from dataclasses import dataclass

from ImagePoseLib.settings import check_settings, setting

PUBLISHED_METHODS = ("hyp-k1", "hyp-k2", "hyp-k3", "nms", "nn")


@dataclass(frozen=True)
class TrackSettings:
    method: str = setting(
        "joint",
        "How frames are placed. joint is the most accurate; the others are those of Laporte and Arbel.",
        choices=("joint", *PUBLISHED_METHODS),
    )
    direction: int = setting(
        1,
        "Which way the probe travelled: +1 into the displayed image, -1 out of it. "
        "The wrong way mirrors the anatomy.",
        choices=(1, -1),
    )
    tracker_position_error: float = setting(
        1.0, "Standard deviation of a tracker's positions.", minimum=0.01, maximum=100, unit="mm"
    )
    tracker_angle_error: float = setting(
        0.5, "Standard deviation of a tracker's orientations.", minimum=0.01, maximum=30, unit="degrees"
    )

    def __post_init__(self) -> None:
        check_settings(self)


@dataclass(frozen=True)
class CompoundSettings:
    mode: str = setting(
        "mean", "How pixels that fall in one voxel are combined.", choices=("mean", "maximum")
    )
    voxel_size: float = setting(0.0, "Edge of a voxel; 0 chooses it.", minimum=0, maximum=20, unit="mm")

    def __post_init__(self) -> None:
        check_settings(self)
