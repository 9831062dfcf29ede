"""Array types, and the check that numbers from a caller have the shape that we need."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ImagePoseLib.errors import InputError

Array = NDArray[Any]


def as_numbers(value: ArrayLike, shape: tuple[int | None, ...], what: str, *, finite: bool = True) -> Array:
    """A float64 copy of `value`. None in `shape` allows any length."""
    wanted = " x ".join("n" if length is None else str(length) for length in shape) or "single"
    try:
        numbers = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be a {wanted} array of numbers.") from error
    fits = numbers.ndim == len(shape) and all(
        length in (None, actual) for length, actual in zip(shape, numbers.shape, strict=True)
    )
    if not fits:
        raise InputError(f"{what} must be a {wanted} array, not one of shape {numbers.shape}.")
    if finite and not np.isfinite(numbers).all():
        raise InputError(f"{what} must not hold NaN or infinity.")
    return numbers
