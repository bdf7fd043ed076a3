"""What `align` is told."""

from collections.abc import Mapping
from dataclasses import dataclass

from monai_hrnet.alignment.judge import Judge
from monai_hrnet.choices import PLANES, TRANSFORMS
from monai_hrnet.errors import check_choice
from monai_hrnet.geometry.mapping import PointMapping


@dataclass(frozen=True)
class AlignmentSettings:
    """The first four come from the network's bundle, and the rest from the user.

    Attributes:
        content: `pet` where the moving image is a PET on a plain background, or else `photograph`.
        refine: whether pictures are refined in tiles.
        judges: for `picture` and, if the weights take them, for `volume`.
        any_turn: whether pictures may have any turn, as those from above do.
        transform: `rigid`, `affine` or `hybrid`. By default volumes are rigid and pictures hybrid.
        plane: aligns a volume slice by slice in this plane alone.
        fallback: whether a suspect volume is also tried with its header and with mutual information.
        start: a mapping from elsewhere, which is tried first.
        keep_start: whether `start` is only judged, and kept as it is.
        motion_correction: whether a dynamic scan's frames are aligned with each other.
    """

    content: str
    refine: bool
    judges: Mapping[str, Judge]
    any_turn: bool = False
    transform: str | None = None
    plane: str | None = None
    fallback: bool = True
    start: PointMapping | None = None
    keep_start: bool = False
    motion_correction: bool = True

    def __post_init__(self) -> None:
        check_choice("transform", self.transform or "rigid", TRANSFORMS)
        check_choice("plane", self.plane or "axial", PLANES)

    @property
    def is_pet(self) -> bool:
        return self.content == "pet"

    def transform_for(self, is_volume: bool) -> str:
        return self.transform or ("rigid" if is_volume else "hybrid")
