"""Numbers as people read them."""

import math

NOT_DETERMINED = "not determined"
_LARGEST_IN_MICRONS = 0.095  # mm; from here on, two decimals of a millimetre show two digits


def length(mm: float) -> str:
    """A length to two or three digits, such as "38 µm", "0.42 mm", "2.1 mm" or "135 mm"."""
    if not math.isfinite(mm):
        return NOT_DETERMINED
    if 0 < abs(mm) < _LARGEST_IN_MICRONS:
        return f"{_two_digits(1000 * mm, most_decimals=1)} µm"
    return f"{_two_digits(mm, most_decimals=2)} mm"


def with_deviation(value: float, deviation: float, unit: str = "") -> str:
    """Such as "1.25 ± 0.31 mm": both to the deviation's second digit."""
    if not math.isfinite(deviation):
        return f"{value:.3g} {unit}".strip() + f" (error {NOT_DETERMINED})"
    decimals = _decimals(deviation, most_decimals=5)
    return f"{round(value, decimals) + 0.0:.{decimals}f} ± {deviation:.{decimals}f} {unit}".strip()


def _two_digits(number: float, most_decimals: int) -> str:
    decimals = _decimals(number, most_decimals) if number else 0
    return f"{round(number, decimals) + 0.0:.{decimals}f}"


def _decimals(number: float, most_decimals: int) -> int:
    if not number:
        return most_decimals
    exponent = int(f"{number:.1e}".split("e")[1])  # after rounding, so that 9.97 reads 10 and not 10.0
    return min(max(1 - exponent, 0), most_decimals)
