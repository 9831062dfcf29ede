"""Echo formation: the complex baseband signal along each beam of one frame."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from FreehandSpeckleTrackingLib.simulation.probe import Probe
from FreehandSpeckleTrackingLib.simulation.scatterers import Scatterers
from FreehandSpeckleTrackingLib.simulation.tissue import Layer, Tissue
from FreehandSpeckleTrackingLib.simulation.tissue_motion import Move
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points

_MARGIN_IN_WIDTHS = 3.0
_BLOCK = 16_384  # scatterers at a time, to stay in the cache
_RING_DOWN_DEPTH = 1.0  # mm


class Beamformer:
    """Each scatterer adds amplitude x elevational profile x exp(i 2k depth) at its place on a grid of
    depths by beams, which is then blurred by the pulse and by the lateral profile of each depth."""

    def __init__(self, probe: Probe, tissue: Tissue, rng: np.random.Generator) -> None:
        self._probe, self._tissue = probe, tissue
        cloud_rng, self._rng = rng.spawn(2)
        self._scatterers = Scatterers(probe, tissue, cloud_rng)
        self.depths = _grid(probe.depth, probe.spacing[1], probe.axial_width)
        line_widths = probe.lateral_width_at(self.depths) / probe.line_spread_at(self.depths)
        bend = probe.bend_at(self.depths, probe.lateral_spread)
        finest = (line_widths / np.hypot(1, 2 * bend)).min()
        pitch = 0.6 * finest if probe.fan_angle else probe.spacing[0]
        self.places = _grid(probe.face_length, pitch, finest) - probe.face_length / 2
        self._steps = (float(self.depths[1]), float(self.places[1] - self.places[0]))
        self._margin = _MARGIN_IN_WIDTHS * float(probe.lateral_width_at(self.depths).max())
        widths = (probe.axial_width / self._steps[0], line_widths / self._steps[1])  # in grid steps
        self._pad = [math.ceil(_MARGIN_IN_WIDTHS * np.max(width)) + 2 for width in widths]
        self._shape = (len(self.depths), len(self.places))
        self._padded = [fft.next_fast_len(n + 2 * pad) for n, pad in zip(self._shape, self._pad, strict=True)]
        self._axial = _transfer(self._padded[0], np.array([widths[0]])).T
        self._lateral = _transfer(self._padded[1], widths[1] / np.sqrt(1 - 2j * bend))
        self._gain = self._unit_gain()
        fraction = self.depths[:, None] / probe.depth
        self._noise = np.float32(probe.noise * 10 ** (probe.noise_growth * fraction / 20))
        clutter = probe.ring_down * np.exp(-self.depths[:, None] / _RING_DOWN_DEPTH)
        self._clutter = np.complex64(clutter * self._speckle_noise()) if probe.ring_down else None
        gap = tissue.gel_gap * (1 + (2 * self.places / probe.face_length) ** 2)
        self._coupling = np.float32(self.depths[:, None] >= gap)

    def intensity(self, pose: Array, moves: Sequence[Move] = ()) -> Array:
        """The squared envelope by depth and beam. The phantom's mean is 1."""
        field = self._blur(self._deposit(pose, moves)) * self._gain
        starts, directions = self._probe.rays(self.places)
        starts, directions = transform_points(pose, starts), directions @ pose[:3, :3].T
        for layer in self._tissue.layers:
            if layer.specular:
                self._add_mirror_echo(field, layer, starts, directions, pose[:3, 2])
        field *= self._transmission(starts, directions)
        if self._clutter is not None:
            field += self._clutter
        if self._probe.noise:
            coloured = self._probe.band_limited_noise
            field += self._noise * (self._speckle_noise() if coloured else self._white_noise(self._shape))
        return np.square(np.abs(field))

    def _deposit(self, pose: Array, moves: Sequence[Move]) -> Array:
        probe, (rows, columns) = self._probe, self._padded
        reach = sum((move.reach(probe) for move in moves), np.zeros(3))
        scatterers = self._scatterers.near(pose, self._margin + float(np.hypot(*reach[:2])), float(reach[2]))
        to_frame = np.linalg.inv(pose)[:3].astype(np.float32)
        grid = np.zeros(rows * columns, np.complex64)
        for start in range(0, scatterers.shape[1], _BLOCK):
            block = scatterers[:, start : start + _BLOCK]
            points = to_frame[:, :3] @ block[:3] + to_frame[:, 3:]
            for move in moves:
                points = points + move.displacement(probe, points).astype(np.float32)
            x, y, z = points
            depth, place = probe.to_beam(x, y)
            off_plane = np.abs(z) / probe.elevational_width_at(depth)
            amplitude = block[3] * np.exp(-0.5 * np.minimum(off_plane**probe.elevational_exponent, 50))
            row = depth / self._steps[0] + self._pad[0]
            column = (place + probe.face_length / 2) / self._steps[1] + self._pad[1]
            amplitude *= (row >= 0) & (row < rows - 1) & (column >= 0) & (column < columns - 1)
            phase = probe.wavenumber * depth + block[4]
            if probe.curvature:
                phase += probe.bend_at(depth, probe.elevational_spread) * off_plane * off_plane
            echo = np.empty(len(phase), np.complex64)
            echo.real, echo.imag = amplitude * np.cos(phase), amplitude * np.sin(phase)
            top, left = np.clip(np.floor(row), 0, rows - 2), np.clip(np.floor(column), 0, columns - 2)
            index = top.astype(np.intp) * columns + left.astype(np.intp)
            # Shared among four nodes: rounding to one would make in-plane motion decorrelate.
            lower, rightward = echo * (row - top), np.complex64(column - left)
            for offset, share in ((0, echo - lower), (columns, lower)):
                right = share * rightward
                np.add.at(grid[offset:], index, share - right)
                np.add.at(grid[offset + 1 :], index, right)
        return grid.reshape(rows, columns)

    def _blur(self, grid: Array) -> Array:
        (top, left), (rows, columns) = self._pad, self._shape
        grid = fft.ifft(fft.fft(grid, axis=0, overwrite_x=True) * self._axial, axis=0, overwrite_x=True)
        grid = fft.ifft(fft.fft(grid[top : top + rows], overwrite_x=True) * self._lateral, overwrite_x=True)
        return grid[:, left : left + columns]

    def _unit_gain(self) -> Array:
        """Time-gain compensation: one over the root of the beam's energy volume at each depth."""
        probe, power = self._probe, self._probe.elevational_exponent
        thickness = 2 * math.gamma(1 + 1 / power) * probe.elevational_width_at(self.depths)
        area = np.pi * probe.axial_width * probe.lateral_width_at(self.depths)
        return ((area * thickness)[:, None] ** -0.5).astype(np.float32)

    def _white_noise(self, shape: tuple[int, ...]) -> Array:
        return (self._rng.standard_normal((*shape, 2), np.float32) * 0.5**0.5).view(np.complex64)[..., 0]

    def _speckle_noise(self) -> Array:
        power = np.mean(abs(self._axial) ** 2) * np.mean(abs(self._lateral) ** 2, axis=1, keepdims=True)
        return self._blur(self._white_noise(tuple(self._padded))) * power**-0.5

    def _transmission(self, starts: Array, directions: Array) -> Array:
        loss = np.zeros(self._shape, np.float32)
        for inclusion in self._tissue.inclusions:
            if inclusion.attenuation:
                entry, length = np.array(inclusion.crossing(starts, directions), np.float32)
                loss += inclusion.attenuation * np.clip(np.float32(self.depths[:, None]) - entry, 0, length)
        passed = np.exp(np.minimum(loss, 120) * (-math.log(10) / 20))
        # A beam's width softens a shadow's edge.
        return self._coupling * ndimage.uniform_filter1d(passed, self._pad[1] // 2 | 1)

    def _add_mirror_echo(
        self, field: Array, layer: Layer, starts: Array, directions: Array, normal: Array
    ) -> None:
        def hit(origins: Array) -> Array:
            depth = np.zeros(len(origins))
            for _ in range(4):
                x, y, z = (origins + depth[:, None] * directions).T
                depth += (layer.height_at(x, z) - y) / np.maximum(directions[:, 1], 0.3)
            return depth

        probe, depth = self._probe, hit(starts)
        # A tilted mirror's phase turns across the beam, so its echo cancels.
        across = np.gradient(depth, self.places) / probe.line_spread_at(depth) * probe.lateral_width_at(depth)
        along = (hit(starts + 0.01 * normal) - depth) / 0.01 * probe.elevational_width_at(depth)
        exponent = 1j * probe.wavenumber * depth - 0.5 * probe.wavenumber**2 * (across**2 + along**2)
        rows = (
            np.round(depth / self._steps[0]).astype(int) + np.arange(-self._pad[0], self._pad[0] + 1)[:, None]
        )
        pulse = np.exp(-0.5 * ((rows * self._steps[0] - depth) / probe.axial_width) ** 2)
        seen = (rows >= 0) & (rows < len(field))
        echo = pulse * (self._tissue.echo * layer.specular * np.exp(exponent))
        field[rows[seen], np.nonzero(seen)[1]] += echo[seen]


def _grid(length: float, pitch: float, width: float) -> Array:
    """Samples of 0..length that include every `pitch` and are fine enough for a blur of `width`."""
    return np.linspace(0, length, max(round(length / pitch), 1) * math.ceil(pitch / width / 1.1) + 1)


def _transfer(length: int, widths: Array) -> Array:
    """Spectra of Gaussians of height 1, less the blur (variance 1/6) of sharing between grid nodes."""
    frequency, width = 2 * np.pi * fft.fftfreq(length), widths[:, None]
    exponent = -0.5 * (width**2 - 1 / 6) * frequency**2
    return (np.sqrt(2 * np.pi) * width * np.exp(exponent) * (exponent.real > -20)).astype(np.complex64)
