"""Scanner screens drawn around quick stand-in speckle."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.region import Fan

SHAPE = (240, 320)


def speckle(count=24, shape=SHAPE, seed=0, gain=150.0):
    """Log-compressed frames that decorrelate over a few steps."""
    noise = np.random.default_rng(seed).standard_normal((2, count, *shape), np.float32)
    envelope = np.hypot(*ndimage.gaussian_filter(noise, (0, 0.8, 0.8, 1.5), truncate=2.5))
    return np.clip(gain + 35 * np.log(envelope / envelope.mean()), 0, 255).astype(np.uint8)


def in_box(frames, box, border=0):
    left, top, right, bottom = box
    screen = np.full_like(frames, border)
    screen[:, top:bottom, left:right] = frames[:, top:bottom, left:right]
    return screen


def a_fan(apex, radii, half_angle, spacing=0.2):
    """From pixels and degrees."""
    angle = np.radians(half_angle)
    return Fan(tuple(np.multiply(apex, spacing)), tuple(np.multiply(radii, spacing)), (-angle, angle))


def fan_mask(fan, shape=SHAPE, spacing=(0.2, 0.2)):
    rows, cols = np.indices(shape)
    return fan.contains(cols * spacing[0], rows * spacing[1])


def write(frames, xy, text, level=255, size=12):
    """Draw text, or `text(index)`, on every frame; return where ink ever fell."""
    inked = np.zeros(frames.shape[1:], bool)
    for index, frame in enumerate(frames):
        ink = Image.new("1", frame.shape[::-1])
        ImageDraw.Draw(ink).text(xy, text(index) if callable(text) else text, fill=1, font_size=size)
        frame[np.array(ink)] = level
        inked |= np.array(ink)
    return inked


def clock(index):
    return f"12:04:{index * 7 % 60:02}"
