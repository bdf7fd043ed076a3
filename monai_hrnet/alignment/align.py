"""The one way to align two images, which every interface calls."""

from dataclasses import dataclass

from monai_hrnet.alignment.picture_search import register_pictures
from monai_hrnet.alignment.settings import AlignmentSettings
from monai_hrnet.alignment.verdict import Quality
from monai_hrnet.alignment.volume_search import register_volumes
from monai_hrnet.errors import InputError, UsageError
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet


@dataclass(frozen=True)
class Alignment:
    mapping: PointMapping
    quality: Quality


def _check_pair(fixed: Image, moving: Image, settings: AlignmentSettings) -> None:
    if fixed.is_volume != moving.is_volume:
        flat, solid = (moving, fixed) if fixed.is_volume else (fixed, moving)
        raise InputError(f"{flat.name} is 2D and {solid.name} is 3D; give two pictures or two volumes.")
    if settings.plane and not fixed.is_volume:
        raise UsageError(f"--plane is for volumes, and {fixed.name} is 2D.")
    if fixed.is_volume and "volume" not in settings.limits:
        raise UsageError(f"These weights take pictures, and {fixed.name} is a volume.")


def align(network: HRNet, fixed: Image, moving: Image, settings: AlignmentSettings) -> Alignment:
    _check_pair(fixed, moving, settings)
    if fixed.is_volume:
        return Alignment(*register_volumes(network, fixed, moving, settings))
    return Alignment(*register_pictures(network, fixed, moving, settings))
