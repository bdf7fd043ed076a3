"""`fuse` and `fusion_scores`, for pictures and volumes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from monai_hrnet.bundles.models import load_fusion_network
from monai_hrnet.choices import FUSION_METHODS, OPACITY, PLANES
from monai_hrnet.errors import InputError, UsageError, check_choice
from monai_hrnet.fusion.colour import colour_fusion
from monai_hrnet.fusion.methods import fuse_slices
from monai_hrnet.fusion.scores import mean_scores, score_slices
from monai_hrnet.fusion.volume_picture import volume_picture
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.host import own_settings
from monai_hrnet.intensity.normalise import to_grey_levels
from monai_hrnet.intensity.palettes import apply_palette, invert_palette
from monai_hrnet.intensity.pictures import activity_levels, grey_levels, is_coloured
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.image import Image, finite
from monai_hrnet.io.ownership import check_outputs
from monai_hrnet.io.palettes import read_palette
from monai_hrnet.io.pictures import from_pixels
from monai_hrnet.io.read import paths_among, read_image
from monai_hrnet.io.tensors import to_metatensor
from monai_hrnet.io.write import write_image, write_json
from monai_hrnet.networks.cddfuse import CDDFuse

if TYPE_CHECKING:
    from monai.data import MetaTensor

FUSION_FILES = ("fusion_scores.json", "fused.nii.gz", "fused.png", "fused_colour.png")


def _read(source: Any, role: str, orientation: str | None = None) -> Image:
    """Fusion needs no geometry, so bare arrays will do: (h, w), (h, w, 3) or (x, y, z)."""
    if not isinstance(source, np.ndarray | torch.Tensor) or hasattr(source, "affine"):
        return read_image(source, orientation, role)
    values = np.asarray(source.detach().cpu() if isinstance(source, torch.Tensor) else source).squeeze()
    if values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (3, 4)):
        return from_pixels(values, f"the {role}")
    if values.ndim != 3:
        raise InputError(f"the {role}: a shape of {values.shape} is not a picture or a volume.")
    return Image.from_frames(f"the {role}", Grid(values.shape, np.eye(4)), [values])


def _grey(image: Image) -> np.ndarray:
    """uint8 (x, y, z)."""
    if image.is_picture:
        return to_grey_levels(grey_levels(np.array([finite(frame[..., 0].T) for frame in image.frames()])), True).T[
            ..., None
        ]
    return to_grey_levels(image.reference if image.frame_count > 1 else finite(next(image.frames())), False)


def _slice_axis(grid: Grid, plane: str) -> int:
    normal = PLANES.index(check_choice("plane", plane, PLANES))
    along = np.abs(grid.voxel_to_world[normal, :3] / grid.spacing_mm)
    return grid.shape.index(1) if 1 in grid.shape else int(along.argmax())


def _stack(volume: np.ndarray, axis: int) -> np.ndarray:
    return np.moveaxis(volume, axis, 0).swapaxes(1, 2)


def _check_sizes(*images: Image) -> None:
    if len({image.grid.shape for image in images}) > 1:
        sizes = ", ".join(
            f"{image.name} is {'×'.join(map(str, image.grid.shape[: image.grid.dimensions]))}" for image in images
        )
        raise InputError(f"The images differ in size ({sizes}); register them first.")


@own_settings()
def _scores(fused: np.ndarray, first: np.ndarray, second: np.ndarray, axis: int) -> dict[str, float]:
    scores = score_slices(*(_stack(volume, axis) for volume in (fused, first, second)))
    counts = {"slices": len(scores) - scores.count(None), "blank_slices": scores.count(None)}
    return mean_scores(scores) | (counts if len(scores) > 1 else {})


@dataclass(frozen=True)
class Fusion:
    """`grey` holds the fused volume and then its two sources, as uint8 (x, y, z)."""

    fixed: Image
    registered: Image
    grey: tuple[np.ndarray, np.ndarray, np.ndarray]
    settings: Fuser
    palette: np.ndarray | None

    @property
    def image(self) -> Image:
        return Image.from_frames("the fusion", self.fixed.grid, [self.grey[0]], is_picture=self.fixed.is_picture)

    @cached_property
    def scores(self) -> dict[str, float]:
        return _scores(*self.grey, _slice_axis(self.fixed.grid, self.settings.plane))

    @cached_property
    def colour(self) -> np.ndarray:
        """The picture to look at; of a volume, three planes side by side."""
        _, mri, pet = self.grey
        if self.fixed.is_volume:
            return volume_picture(mri, self.registered, self.palette, self.settings.window, self.settings.opacity)
        mri, pet, planes = mri.squeeze().T / 255, pet.squeeze().T / 255, self.registered.planes()
        if is_coloured(planes):
            colours = np.moveaxis(planes[:3], 0, -1) / (255 if planes.dtype == np.uint8 else planes[:3].max())
            activity = activity_levels(planes) if self.palette is None else invert_palette(colours, self.palette)
            return colour_fusion(mri, activity, colours)
        return colour_fusion(mri, pet, None if self.palette is None else apply_palette(pet, self.palette))

    def write(self, folder: Path) -> None:
        write_json(folder / "fusion_scores.json", {"method": self.settings.method, **self.scores})
        write_image(folder / ("fused.png" if self.fixed.is_picture else "fused.nii.gz"), self.image)
        write_image(folder / "fused_colour.png", from_pixels(self.colour, "the colour fusion"))

    def save(self, folder: Path | str, overwrite: bool = False) -> None:
        # Fusing into the result folder that holds `registered` is the usual case, and harms nothing.
        check_outputs(
            [Path(folder) / name for name in FUSION_FILES], paths_among(self.fixed, self.registered), overwrite
        )
        with atomic_folder(Path(folder), last=FUSION_FILES[0]) as partial:
            self.write(partial)


@dataclass(frozen=True)
class Fuser:
    """Fuses pairs with one set of settings, which are `fuse`'s. `window` and `opacity` are for a volume's picture."""

    method: str = "cddfuse"
    weights: Path | str | None = None
    bundle: Path | str | None = None
    palette: Path | str | None = None
    orientation: str | None = None
    device: Any = None
    plane: str = "axial"
    window: tuple[float, float] | None = None
    opacity: float = OPACITY

    def __post_init__(self) -> None:
        if check_choice("fusion method", self.method, FUSION_METHODS) != "cddfuse" and self.weights:
            raise UsageError(f"The method {self.method} takes no weights.")
        if self.window and not -np.inf < self.window[0] < self.window[1] < np.inf:
            raise UsageError("--window takes a lower value and then a higher one.")
        if not 0 <= self.opacity <= 1:
            raise UsageError(f"--opacity is from 0 to 1, not {self.opacity}.")

    @own_settings()
    def __call__(self, fixed_source: Any, registered_source: Any, network: CDDFuse | None = None) -> Fusion:
        """A `network` that is given takes the place of the bundle's."""
        palette = read_palette(self.palette) if self.palette else None
        fixed = _read(fixed_source, "fixed image", self.orientation)
        registered = _read(registered_source, "registered image", self.orientation)
        _check_sizes(fixed, registered)
        if not fixed.is_volume and (self.window or self.opacity != OPACITY):
            raise UsageError(f"--window and --opacity are for volumes, and {fixed.name} is 2D.")
        has_geometry = not any(np.array_equal(image.grid.voxel_to_world, np.eye(4)) for image in (fixed, registered))
        if fixed.is_volume and has_geometry and not fixed.grid.matches(registered.grid):
            raise InputError(f"{registered.name} is not on the grid of {fixed.name}; register it first.")
        first, second, axis = _grey(fixed), _grey(registered), _slice_axis(fixed.grid, self.plane)
        for image, grey in ((fixed, first), (registered, second)):
            if grey.min() == grey.max():
                raise InputError(f"{image.name}: the image is constant, so there is nothing to fuse.")
        method: str | CDDFuse = self.method
        if method == "cddfuse":
            method = network or load_fusion_network(self.weights, self.bundle, self.device)
        # The published weights' outputs are meant to be stretched.
        stack = fuse_slices(_stack(first, axis), _stack(second, axis), method, getattr(method, "is_published", False))
        return Fusion(fixed, registered, (np.moveaxis(stack.swapaxes(1, 2), 0, axis), first, second), self, palette)

    def into_folder(self, fixed: Any, registered: Any, folder: Path | str, overwrite: bool = False) -> Fusion:
        check_outputs([Path(folder) / name for name in FUSION_FILES], paths_among(fixed, registered), overwrite)
        fusion = self(fixed, registered)
        fusion.save(folder, overwrite)
        return fusion


def fuse(
    fixed: Any,
    registered: Any,
    method: str = "cddfuse",
    weights: Path | str | None = None,
    *,
    bundle: Path | str | None = None,
    device: Any = None,
    plane: str = "axial",
) -> "MetaTensor":
    """The grey fusion of two aligned images, in whole levels 0..255, on the fixed grid.

    Args:
        fixed: the MRI, as a path, a MetaTensor, or a nibabel or SimpleITK image.
        registered: the PET on the same grid. Colour is made grey by its brightness.
        method: `cddfuse`, `max` or `mean`.
        weights: a CDDFuse checkpoint, in the published layout or ours.
        bundle: a fusion bundle's folder, in place of the shipped one.
        device: a torch device.
        plane: the slices that a volume is fused in.
    """
    return to_metatensor(Fuser(method, weights, bundle, device=device, plane=plane)(fixed, registered).image)


@own_settings()
def fusion_scores(fused: Any, first: Any, second: Any, plane: str = "axial") -> dict[str, float]:
    """EN, SD, SF, MI, SCD, VIF, Qabf, SSIM and SSIM_255.

    A volume's are means over the slices of `plane`, counted in `slices`. Those in `blank_slices` are left out.
    """
    images = [
        _read(source, role)
        for source, role in ((fused, "fused image"), (first, "first image"), (second, "second image"))
    ]
    _check_sizes(*images)
    located = next((image for image in images if not np.array_equal(image.grid.voxel_to_world, np.eye(4))), images[0])
    return _scores(_grey(images[0]), _grey(images[1]), _grey(images[2]), _slice_axis(located.grid, plane))
