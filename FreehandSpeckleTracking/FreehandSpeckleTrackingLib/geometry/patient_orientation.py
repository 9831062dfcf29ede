"""Where the probe was on the patient, which turns a reconstruction to R, A and S. Loads without numpy."""

from dataclasses import dataclass

from ImagePoseLib.errors import InputError

SIDES = {
    "anterior": (0, 1, 0),
    "posterior": (0, -1, 0),
    "right": (1, 0, 0),
    "left": (-1, 0, 0),
    "superior": (0, 0, 1),
    "inferior": (0, 0, -1),
}

NOT_ORIENTED = "Not patient-oriented: R, A and S are the first frame's axes, not the patient's."
IN_TRACKER_SPACE = "Not patient-oriented: R, A and S are the tracker's axes."


@dataclass(frozen=True)
class Placement:
    """At the first frame the probe was on side `probe_on`, and the image's left edge towards `image_left`.

    Both are keys of `SIDES`. Most scanners show the probe's marker on the image's left.
    """

    probe_on: str
    image_left: str

    def __post_init__(self) -> None:
        for side in (self.probe_on, self.image_left):
            if side not in SIDES:
                raise InputError(f"A side must be one of {', '.join(SIDES)}, not {side!r}.")
        if not any(self._normal):
            raise InputError(
                f"With the probe on the {self.probe_on} side, the image's left cannot be {self.image_left}. "
                "Choose a side that lies along the skin."
            )

    @property
    def frame_to_ras(self) -> list[list[float]]:
        """The 4x4 rotation from the first frame's mm to RAS."""
        axes = zip(SIDES[self.image_left], SIDES[self.probe_on], self._normal, strict=True)
        return [*([float(-x), float(-y), float(z), 0.0] for x, y, z in axes), [0.0, 0.0, 0.0, 1.0]]

    def travel(self, direction: int) -> str:
        """The side towards which a sweep with this `direction` (+1 or -1) moves."""
        heading = tuple(direction * part for part in self._normal)
        return next(side for side, vector in SIDES.items() if vector == heading)

    def describe(self, direction: int) -> str:
        return (
            f"Probe on the {self.probe_on} side, image's left towards {self.image_left}, "
            f"moving towards {self.travel(direction)}."
        )

    @property
    def _normal(self) -> tuple[int, ...]:
        x, y = SIDES[self.image_left], SIDES[self.probe_on]
        return tuple(x[i - 2] * y[i - 1] - x[i - 1] * y[i - 2] for i in range(3))
