"""Whether a result can be trusted."""

from dataclasses import dataclass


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
