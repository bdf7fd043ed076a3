"""The one way to align two images, which every interface calls."""

from dataclasses import dataclass

from monai_hrnet.alignment.frames.describe import with_motion
from monai_hrnet.alignment.frames.motion import corrected_mean, estimate_motion
from monai_hrnet.alignment.pictures import align_pictures
from monai_hrnet.alignment.quality import Quality
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.alignment.volumes import align_volumes
from monai_hrnet.errors import InputError, UsageError
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.host import own_settings
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet


@dataclass(frozen=True)
class Alignment:
    """`mapping` takes the fixed image's points to the moving image's. `frame_mappings` has one for each frame."""

    mapping: PointMapping
    frame_mappings: tuple[PointMapping, ...]
    quality: Quality

    @property
    def evidence(self) -> dict[str, float]:
        """The figures that the verdict rests on."""
        return self.quality.figures


def _check_pair(fixed: Image, moving: Image, settings: AlignmentSettings) -> None:
    if fixed.is_volume != moving.is_volume:
        flat, solid = (moving, fixed) if fixed.is_volume else (fixed, moving)
        raise InputError(f"{flat.name} is 2D and {solid.name} is 3D; give two pictures or two volumes.")
    if settings.plane and not fixed.is_volume:
        raise UsageError(f"--plane is for volumes, and {fixed.name} is 2D.")
    if fixed.is_volume and "volume" not in settings.judges:
        raise UsageError(f"These weights take pictures, and {fixed.name} is a volume.")


def _align_series(network: HRNet, fixed: Image, pet: Image, settings: AlignmentSettings) -> Alignment:
    """Motion that isn't to be corrected is still measured, as it may make the result suspect."""
    motion, corrects = estimate_motion(pet), settings.motion_correction
    mapping, quality, brain = align_volumes(network, fixed, corrected_mean(pet, motion) if corrects else pet, settings)
    frame_mappings = mapping.followed_by(motion.matrices) if corrects else [mapping] * pet.frame_count
    return Alignment(mapping, tuple(frame_mappings), with_motion(quality, motion, mapping(brain), corrects))


@own_settings()
def align(network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings) -> Alignment:
    """Aligns `moving` with `fixed`, and judges the result. `network` is in evaluation mode."""
    _check_pair(fixed, moving, settings)
    if moving.is_volume and moving.frame_count > 1:
        return _align_series(network, fixed, moving, settings)
    mapping, quality, *_ = (align_volumes if fixed.is_volume else align_pictures)(network, fixed, moving, settings)
    return Alignment(mapping, (mapping,) * moving.frame_count, quality)
