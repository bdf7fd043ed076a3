"""The one way out for images."""

import json
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from monai_hrnet.errors import UsageError
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.io.formats import ending
from monai_hrnet.io.image import Image
from monai_hrnet.io.nifti import write_nifti
from monai_hrnet.io.pictures import fits_png, write_picture
from monai_hrnet.io.sidecar import sidecar_path

_VOLUME_OUTPUTS = (".nii.gz", ".nii", ".mgz", ".nrrd", ".mha")
_PICTURE_OUTPUTS = (".png", ".tif", ".tiff")


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def natural_ending(image: Image) -> str:
    if not image.is_picture:
        return ".nii.gz"
    return ".png" if fits_png(image) and not image.is_tiff and not image.geo_tags else ".tif"


def write_image(path: Path, image: Image) -> None:
    """In the format that `path` names, with a sidecar where the image has one."""
    kind, allowed = ending(path), _VOLUME_OUTPUTS + _PICTURE_OUTPUTS * (image.grid.shape[2] == 1)
    if kind not in allowed:
        raise UsageError(f"{path}: this image can be written as {', '.join(allowed)}.")
    with atomic_file(path) as partial:
        if kind in _PICTURE_OUTPUTS:
            write_picture(partial, image)
        elif kind.startswith(".nii"):
            write_nifti(
                partial, image.grid, image.frames(), image.frame_count, False, image.form_code, image.time_step_s
            )
        elif kind == ".mgz":
            values = np.stack(list(image.frames()), -1)
            values = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
            nib.MGHImage(values if image.frame_count > 1 else values[..., 0], image.grid.voxel_to_world).to_filename(
                partial
            )
        else:
            from monai_hrnet.io.itk import write_itk

            write_itk(partial, image)
    if image.sidecar and kind not in _PICTURE_OUTPUTS:
        write_json(sidecar_path(path), image.sidecar)
