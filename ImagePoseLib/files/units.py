"""The units that files name."""

# Without a unit, a length is in millimetres.
MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "ms": 0.001}


def mm_per(unit: str) -> float | None:
    """None for a unit that is not known."""
    return MM_PER_UNIT.get("mm" if unit.startswith("millimet") else unit)
