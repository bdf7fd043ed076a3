"""File names and size limits."""

import math
from collections.abc import Sequence
from pathlib import Path

from monai_hrnet.errors import InputError

NIBABEL_ENDINGS = (
    ".nii.gz",
    ".nii",
    ".hdr.gz",
    ".img.gz",
    ".hdr",
    ".img",
    ".mgz",
    ".mgh.gz",
    ".mgh",
    ".mnc.gz",
    ".mnc",
)
ITK_ENDINGS = (".nrrd", ".nhdr", ".mha", ".mhd")
PICTURE_ENDINGS = (".png", ".tiff", ".tif", ".jpeg", ".jpg", ".bmp")

# No library says reliably how these lie in the scanner, and a mirrored brain would register without a sign.
CONVERTERS = {
    "ECAT": "ecat2nii (PET2BIDS) or dcm2niix",
    "PAR/REC": "dcm2niix",
    "Interfile": "medcon (XMedCon) or the scanner's own DICOM export",
}

MAX_FRAME_VOXELS = 2**29  # 812³; a total-body PET has a third of that
MAX_FRAMES = 1000
MAX_PICTURE_PIXELS = 2**27


def needs_converting(name: object, kind: str) -> InputError:
    return InputError(f"{name}: this is {kind}, which is not read here; convert it to NIfTI with {CONVERTERS[kind]}.")


def ending(path: Path) -> str:
    """The known ending of an image's name in lower case, or nothing."""
    endings = (*NIBABEL_ENDINGS, *ITK_ENDINGS, *PICTURE_ENDINGS)
    return next((known for known in endings if path.name.lower().endswith(known)), "")


def stem(path: Path) -> str:
    return path.name[: len(path.name) - len(ending(path))]


def is_image_name(path: Path) -> bool:
    """One name for each image: the data half of an Analyze pair doesn't count."""
    return ending(path) not in ("", ".img", ".img.gz")


def check_size(name: str, shape: Sequence[int], frames: int = 1) -> None:
    """Refuses an image from its header, before any of it is read."""
    sizes = "×".join(str(size) for size in shape)
    if min(*shape, frames) < 1:
        raise InputError(f"{name}: the header gives an empty size, {sizes}.")
    limit = MAX_FRAME_VOXELS if sum(size > 1 for size in shape) > 2 else MAX_PICTURE_PIXELS
    if math.prod(int(size) for size in shape) > limit:
        raise InputError(f"{name}: too large: the header claims {sizes}, over the limit of {limit:,} voxels.")
    if frames > MAX_FRAMES:
        raise InputError(f"{name}: too large: the header claims {frames} frames, over the limit of {MAX_FRAMES}.")
