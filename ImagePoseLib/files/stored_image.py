"""What every image format's reader gives, and the choice of one volume among several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError

_MOST_LISTED = 12


@dataclass(frozen=True)
class StoredImage:
    """A file's header, from which its size can be judged before any memory is taken."""

    shape: tuple[int, ...]  # (t, k, j, i, component)
    ijk_to_ras: Array  # a step that the file does not state is 1
    read: Callable[[], Array]  # the stored values, in that shape
    rescale: Callable[[Array], Array] = lambda stored: stored  # from stored to true values
    unit: str = "mm"  # of `ijk_to_ras`
    states_spacing: bool = True
    entries: dict[str, str] = field(default_factory=dict)  # of a text header


class SeveralVolumes(InputError):
    """The input holds several volumes, and no index of one of them was given."""


def chosen_index(index: int | None, count: int, what: str, labels: Sequence[str] = ()) -> int:
    """`index`, checked against the `count` volumes that `what` describes and `labels` tell apart."""
    if index is None and count == 1:
        return 0
    if isinstance(index, Integral) and 0 <= index < count:
        return int(index)
    if count == 1:
        raise InputError(f"There is only one volume, so the index cannot be {index!r}. Leave it out.")
    choices = f"0 to {count - 1}"
    if any(labels):
        choices = ", ".join(f"{number} ({label})" for number, label in enumerate(labels[:_MOST_LISTED]))
        choices += f", and so on to {count - 1}" * (count > _MOST_LISTED)
    mistake = "" if index is None else f" None has the index {index!r}."
    raise SeveralVolumes(f"{what}{mistake} Choose one by its index: {choices}.")
