"""A simulated probe and the scanner settings that go with it."""

import math
from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError

SOUND_SPEED = 1.54  # mm per microsecond


@dataclass(frozen=True)
class Probe:
    """Lengths are in mm. A width is the standard deviation of the beam's two-way amplitude at the
    focus, which is also the Gaussian correlation length of its speckle's intensity there."""

    shape: tuple[int, int] = (256, 256)  # rows and columns, without the border
    spacing: tuple[float, float] = (0.125, 0.125)
    frequency: float = 7.0  # MHz
    axial_width: float = 0.15
    lateral_width: float = 0.3
    elevational_width: float = 0.45
    focus: float = 0.5  # as a fraction of the depth
    lateral_spread: float = 1.3  # width half the depth away from the focus, over that at the focus
    elevational_spread: float = 1.5
    elevational_exponent: float = 2.0  # 2 is a Gaussian beam; less has skirts, more a flat top
    curvature: float = 0.0  # of wavefronts off the focus: 0 is flat, and 1 a Gaussian beam's
    fan_angle: float = 0.0  # degrees from edge to edge; 0 is a linear probe
    fan_radius: float = 20.0  # from the apex to the probe's face
    noise: float = 0.0  # RMS amplitude at the face, over that of the phantom's echo
    noise_growth: float = 6.0  # dB from the face to the greatest depth, as gain makes up for attenuation
    band_limited_noise: bool = False  # filtered like the echoes, so that it looks like speckle
    ring_down: float = 0.0  # amplitude of the clutter under the face, which moves with the probe
    dynamic_range: float = 60.0  # dB from black to white
    headroom: float = 24.0  # dB from the phantom's mean intensity to white
    gamma: float = 1.0  # of the grey map that follows log compression
    smoothing: float = 0.0  # speckle reduction: a Gaussian blur of the compressed image
    frame_averaging: float = 0.0  # weight of the previous displayed frame
    envelope_averaging: float = 0.0  # the same, but of the envelope, before log compression
    repeated_frames: float = 0.0  # share of frames that a grabber records twice
    video_noise: float = 0.0  # grey levels that an analogue frame grabber adds to the image
    frame_rate: float = 25.0  # Hz
    border: int = 0  # black pixels on each side
    caption: bool = False  # text, a running clock and a ruler at the frame's edges

    def __post_init__(self) -> None:
        widths = (self.axial_width, self.lateral_width, self.elevational_width)
        if not min(*self.shape, *self.spacing, *widths, self.frequency, self.dynamic_range) > 0:
            raise InputError(
                "A probe's shape, spacing, widths, frequency and dynamic range must be positive."
            )
        if not min(self.lateral_spread, self.elevational_spread) >= 1:
            raise InputError("A beam is narrowest at its focus, so a spread must be at least 1.")
        if not (0 <= self.fan_angle < 180 and self.depth > 0):
            raise InputError("The fan does not fit in the frame. Reduce fan_angle or fan_radius.")

    @property
    def frame_shape(self) -> tuple[int, int]:
        return self.shape[0] + 2 * self.border, self.shape[1] + 2 * self.border

    @property
    def size(self) -> tuple[float, float]:
        """Width and height of the image inside the border."""
        return (self.shape[1] - 1) * self.spacing[0], (self.shape[0] - 1) * self.spacing[1]

    @property
    def face(self) -> tuple[float, float]:
        """The middle of the probe's face, in frame mm."""
        bulge = self.fan_radius * (1 - math.cos(self._half_angle))
        return self.size[0] / 2 + self.border * self.spacing[0], bulge + self.border * self.spacing[1]

    @property
    def depth(self) -> float:
        """Length of each beam. A fan is as long as fits in the frame."""
        width, height = self.size
        if not self.fan_angle:
            return height
        to_bottom = height + self.fan_radius * math.cos(self._half_angle)
        return min(to_bottom, width / 2 / math.sin(self._half_angle)) - self.fan_radius

    @property
    def face_length(self) -> float:
        return 2 * self._half_angle * self.fan_radius if self.fan_angle else self.size[0]

    @property
    def wavenumber(self) -> float:
        """Radians of carrier phase per mm of depth, there and back."""
        return 4 * math.pi * self.frequency / SOUND_SPEED

    def lateral_width_at(self, depth: Array) -> Array:
        return self.lateral_width * self._widening(depth, self.lateral_spread)

    def elevational_width_at(self, depth: Array) -> Array:
        return self.elevational_width * self._widening(depth, self.elevational_spread)

    def bend_at(self, depth: Array, spread: float) -> Array:
        """Radians by which the wavefront lags one width from the beam's axis."""
        return self.curvature / 2 * self._defocus(depth, spread)

    def line_spread_at(self, depth: Array) -> Array:
        """Distance between two beams at this depth, over that at the face."""
        return 1 + depth / self.fan_radius if self.fan_angle else np.ones_like(depth)

    def to_beam(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Frame mm to (depth along the beam, the beam's place along the face from its middle)."""
        across, down = x - self.face[0], y - self.face[1]
        if not self.fan_angle:
            return down, across
        down = down + self.fan_radius
        radius = np.sqrt(across * across + down * down)
        return radius - self.fan_radius, np.arctan2(across, down) * self.fan_radius

    def rays(self, places: Array) -> tuple[Array, Array]:
        """(m, 3) starts and unit directions, in frame mm, of the beams at these places along the face."""
        angles = places / self.fan_radius if self.fan_angle else np.zeros_like(places)
        directions = np.stack([np.sin(angles), np.cos(angles), np.zeros_like(angles)], axis=-1)
        offsets = (
            self.fan_radius * (directions - (0, 1, 0)) if self.fan_angle else np.outer(places, (1, 0, 0))
        )
        return offsets + np.array([*self.face, 0]), directions

    @property
    def _half_angle(self) -> float:
        return math.radians(self.fan_angle) / 2

    def _widening(self, depth: Array, spread: float) -> Array:
        return np.sqrt(1 + np.square(self._defocus(depth, spread)))

    def _defocus(self, depth: Array, spread: float) -> Array:
        """Distance past the focus in Rayleigh ranges."""
        return (depth * (2 / self.depth) - 2 * self.focus) * math.sqrt(spread**2 - 1)
