"""Whether a result can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Verdict:
    """`reasons` say why a result is unreliable and what to do; `notes` qualify any result.

    Both hold whole sentences in a clinician's words.
    """

    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def reliable(self) -> bool:
        return not self.reasons

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The verdict in a stored result."""
        return cls(tuple(stored["reasons"]), tuple(stored["notes"]))
