"""What a reconstructed volume stores in the scene: its trajectory and its origin, as versioned JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.placement import Placement
from FreehandSpeckleTrackingLib.reconstruction import Reconstruction
from FreehandSpeckleTrackingLib.trajectory import Trajectory
from ImagePoseLib.documents import dump_document, parse_document
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.results import store_text, stored_text

RESULT, ORIGIN = "trajectory", "origin"  # roles of the volume's references
_KIND, _VERSION = "sweep scene", 1
_MOST_REMEMBERED = 4


@dataclass(eq=False)
class Record:
    """What is stored, and holds no node.

    origin: "to_world" (from the reconstruction's RAS), the volume's "ijk_to_world" and "shape", the matrices
    of the pose sequence ("playback"), and the input's "frames_checksum", "pixel_size" and "frame_to_world".
    """

    reconstruction: Reconstruction
    origin: dict[str, Any]
    texts: tuple[str, str]
    verdicts: dict[int, str | None] = field(default_factory=dict)  # of the last check, by the input's stamp

    @classmethod
    def of(cls, reconstruction: Reconstruction, origin: dict[str, Any]) -> "Record":
        choices = {
            "first_frame": reconstruction.frames[0],
            "placement": reconstruction.placement and asdict(reconstruction.placement),
            "settings": reconstruction.settings,
        }
        texts = reconstruction.trajectory.to_json(), dump_document(_KIND, _VERSION, choices | origin)
        return cls(reconstruction, origin, texts)

    @classmethod
    def _parsed(cls, texts: tuple[str, str]) -> "Record":
        known = next((record for record in _remembered if record.texts == texts), None)
        if known is not None:
            return known
        origin = parse_document(texts[1], _KIND, _VERSION)
        for name in ("to_world", "ijk_to_world", "playback", "frame_to_world"):
            origin[name] = np.array(origin[name], dtype=float)
        path, placement = Trajectory.from_json(texts[0]), origin["placement"]
        frames = origin["first_frame"] + np.arange(len(path.poses))
        reconstruction = Reconstruction(
            path, frames, placement and Placement(**placement), origin["settings"]
        )
        return cls(reconstruction, origin, texts)._remember()

    def _remember(self) -> "Record":
        """Parsing and checking are slow, and the panel asks after every event."""
        _remembered[:] = [self, *_remembered[: _MOST_REMEMBERED - 1]]
        return self

    @classmethod
    def on(cls, volume: Node) -> "Record":
        result, origin = stored_text(volume, RESULT), stored_text(volume, ORIGIN)
        if result is None or origin is None:
            raise InputError("This volume was not reconstructed from a sweep, or its result was deleted.")
        return cls._parsed((result, origin))

    def store(self, volume: Node) -> None:
        store_text(volume, RESULT, self.texts[0], "Trajectory")
        store_text(volume, ORIGIN, self.texts[1], "Reconstruction's inputs")
        self._remember()


_remembered: list[Record] = []


def forget_records() -> None:
    """Free what was parsed, as when a scene closes."""
    _remembered.clear()
