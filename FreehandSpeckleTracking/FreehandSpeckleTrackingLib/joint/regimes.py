"""The two kinds of picture that the joint method follows, and what it assumes of each."""

from dataclasses import dataclass

Six = tuple[float, float, float, float, float, float]


@dataclass(frozen=True)
class Regime:
    """tail: of the decorrelation curve; 0 would be a Gaussian.
    freedom: how far a patch's (top, floor, stretch) stray from what is expected of them.
    turning: correlation lengths lost per radian that the beams turn, (out of, in) the plane.
    speckle: if not, patches follow their own anatomy in the plane, and their differences are not tilt.
    turn_cost: the evidence, as χ², that it takes to believe that the probe turned round for good.
    shared_error, local_error: of (tx, ty, tz) in mm, and of (tilt, yaw, roll) in mm at the image's
        edge, per mm of travel. One is common to the sweep; the other changes with the tissue.
    """

    tail: float
    freedom: tuple[float, float, float]
    turning: tuple[float, float]
    speckle: bool
    turn_cost: float
    shared_error: Six
    local_error: Six


# Speckle proper. A beam's sensitivity to turning is about 5.5 times its f-number, whatever its frequency.
SPECKLE = Regime(
    tail=0.4,
    freedom=(0.15, 0.15, 0.08),
    turning=(25.0, 17.0),
    speckle=True,
    turn_cost=10.0,
    shared_error=(0.002, 0.002, 0.017, 0.028, 0.012, 0.002),
    local_error=(0.003, 0.003, 0.012, 0.022, 0.016, 0.003),
)

# The tissue's own texture, for scanners whose averaging or compounding outlasts the speckle.
TEXTURE = Regime(
    tail=0.7,
    freedom=(0.07, 0.07, 0.3),
    turning=(0.0, 0.0),
    speckle=False,
    turn_cost=30.0,
    shared_error=(0.06, 0.1, 0.12, 0.01, 0.015, 0.005),
    local_error=(0.1, 0.06, 0.12, 0.04, 0.04, 0.02),
)
