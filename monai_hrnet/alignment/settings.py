"""What `align` is told."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AlignmentSettings:
    content: str
    refine: bool
    limits: dict[str, dict[str, float]]
    transform: str | None = None
    plane: str | None = None
    fallback: bool = True
