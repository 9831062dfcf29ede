"""The two kinds of picture that the joint method follows, and what it assumes of each."""

from dataclasses import dataclass

Six = tuple[float, float, float, float, float, float]


@dataclass(frozen=True)
class Regime:
    """tail: of the decorrelation curve; 0 would be a Gaussian.
    freedom: how far a patch's (top, floor, stretch) stray from what is expected of them.
    adaptation: log stretch per unit of each tissue feature.
    turning: correlation lengths lost per radian that the beams turn, (out of, in) the plane.
    sees_tilt: whether differences between patches are tilt and yaw, rather than tissue.
    shared_error, local_error: of (tx, ty, tz) in mm, and of (tilt, yaw, roll) in mm at the image's
        edge, per mm of travel. One is common to the sweep; the other changes with the tissue.
    """

    tail: float
    freedom: tuple[float, float, float]
    adaptation: tuple[float, float]
    turning: tuple[float, float]
    sees_tilt: bool
    shared_error: Six
    local_error: Six


# Speckle proper. A beam's sensitivity to turning is about 5.5 times its f-number, whatever its frequency.
SPECKLE = Regime(
    tail=0.4,
    freedom=(0.15, 0.15, 0.08),
    adaptation=(-0.45, 0.25),
    turning=(25.0, 17.0),
    sees_tilt=True,
    shared_error=(0.003, 0.003, 0.018, 0.035, 0.018, 0.002),
    local_error=(0.003, 0.003, 0.015, 0.025, 0.02, 0.003),
)

# The tissue's own texture, for scanners whose averaging or compounding outlasts the speckle.
TEXTURE = Regime(
    tail=0.7,
    freedom=(0.15, 0.15, 0.3),
    adaptation=(0.0, 0.0),
    turning=(0.0, 0.0),
    sees_tilt=False,
    shared_error=(0.06, 0.1, 0.15, 0.01, 0.015, 0.005),
    local_error=(0.1, 0.06, 0.12, 0.04, 0.04, 0.02),
)
