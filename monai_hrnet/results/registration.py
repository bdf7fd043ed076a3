"""`register`, and the settings that it shares with the command line, the transforms and the bundles."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from monai_hrnet.alignment import AlignmentSettings, Quality, align
from monai_hrnet.bundles.models import Model, load_model
from monai_hrnet.choices import OUTPUT_GRIDS, PLANES, TRANSFORMS
from monai_hrnet.errors import SuspectResultWarning, UsageError, check_choice
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.host import own_settings
from monai_hrnet.io.exports import read_linear
from monai_hrnet.io.fingerprint import fingerprint
from monai_hrnet.io.image import Image
from monai_hrnet.io.ownership import check_folder
from monai_hrnet.io.read import paths_among, read_image
from monai_hrnet.io.space import orientation_axes
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.results.folder import RESULT_FILES
from monai_hrnet.results.record import ResultSettings
from monai_hrnet.results.result import Result


def warn_if_suspect(quality: Quality) -> None:
    if quality.is_suspect:
        warnings.warn(f"The registration is suspect. {' '.join(quality.reasons)}", SuspectResultWarning, stacklevel=3)


@dataclass(frozen=True)
class Registrar:
    """Registers pairs with one set of settings, which are `register`'s."""

    transform: str | None = None
    task: str = "pet-mri"
    bundle: Path | str | None = None
    plane: str | None = None
    orientation: str | None = None
    device: Any = None
    fallback: bool = True
    start: Path | str | None = None
    keep_start: bool = False
    output_grid: str = "mri"
    motion_correction: bool = True

    def __post_init__(self) -> None:
        check_choice("transform", self.transform or "rigid", TRANSFORMS)
        check_choice("plane", self.plane or "axial", PLANES)
        check_choice("output grid", self.output_grid, OUTPUT_GRIDS)
        orientation_axes(self.orientation or "RAS")
        if self.output_grid == "header" and (self.plane or self.transform == "hybrid"):
            raise UsageError("--output-grid header can hold only one matrix, so it takes neither --plane nor hybrid.")
        if self.keep_start and (self.plane or self.transform == "hybrid"):
            raise UsageError("--keep-start keeps one matrix as it is, so it takes neither --plane nor hybrid.")

    @property
    def model(self) -> Model:
        return self.model_with(None)

    def model_with(self, network: HRNet | None) -> Model:
        """The bundle's model, or its settings with another `network`."""
        return load_model(self.task, self.bundle, self.device, network and network.eval())

    def _alignment_settings(self, model: Model) -> AlignmentSettings:
        chosen = {
            name: getattr(self, name) for name in ("transform", "plane", "fallback", "keep_start", "motion_correction")
        }
        return replace(model.settings, **chosen)

    def settings(self, model: Model, is_volume: bool, inputs: tuple[Path, ...]) -> ResultSettings:
        return ResultSettings(
            model.task,
            model.settings.content,
            model.weights_id,
            self._alignment_settings(model).transform_for(is_volume),
            self.plane,
            self.orientation,
            output_grid=self.output_grid,
            motion_correction=self.motion_correction and is_volume,
            start=fingerprint(Path(self.start)) if self.start else None,
            keep_start=self.keep_start,
            inputs="-".join(map(fingerprint, inputs)) or None,
        )

    @own_settings()
    def __call__(self, fixed_source: Any, moving_source: Any, model: Model | None = None) -> Result:
        if self.keep_start and not self.start:
            raise UsageError("--keep-start needs --start.")
        model = model or self.model
        fixed = read_image(fixed_source, self.orientation, "fixed image")
        moving = read_image(moving_source, self.orientation, "moving image")
        if self.output_grid != "mri" and not fixed.is_volume:
            raise UsageError(f"--output-grid is for volumes, and {fixed.name} is 2D.")
        start = PointMapping(read_linear(Path(self.start), fixed.grid, moving.grid)) if self.start else None
        found = align(model.network, fixed, moving, replace(self._alignment_settings(model), start=start))
        notes = [
            f"{role} image: {note}" for role, image in (("Fixed", fixed), ("Moving", moving)) for note in image.notes
        ]
        frame_mappings = found.frame_mappings if moving.is_volume and moving.frame_count > 1 else ()
        settings, inputs = (
            self.settings(model, fixed.is_volume, paths_among(fixed, moving)),
            paths_among(fixed, moving, self.start),
        )
        return Result(fixed, moving, found.mapping, frame_mappings, found.quality.with_notes(notes), settings, inputs)

    def into_folder(
        self,
        fixed: Any,
        moving: Any,
        folder: Path | str,
        overwrite: bool = False,
        fuser: Fuser | None = None,
        labels: Image | None = None,
    ) -> Result:
        """Registers, perhaps fuses, and saves. A folder that is taken is refused before any work."""
        check_folder(Path(folder), RESULT_FILES, paths_among(fixed, moving, self.start), overwrite)
        result = self(fixed, moving)
        fusion = fuser(result.fixed, result.spaces.resample(result.moving)) if fuser else None
        result.save(folder, overwrite, fusion, labels)
        return result


def register(
    fixed: Any,
    moving: Any,
    transform: str | None = None,
    task: str = "pet-mri",
    bundle: Path | str | None = None,
    *,
    plane: str | None = None,
    orientation: str | None = None,
    device: Any = None,
    fallback: bool = True,
    start: Path | str | None = None,
    keep_start: bool = False,
    output_grid: str = "mri",
    motion_correction: bool = True,
) -> Result:
    """Aligns `moving` (the PET) with `fixed` (the MRI), and warns if the result is suspect.

    Args:
        fixed: a path, a MetaTensor, or a nibabel or SimpleITK image.
        moving: likewise.
        transform: `rigid`, `affine` or `hybrid`. Volumes default to `rigid`, and pictures to `hybrid`.
        task: picks shipped weights.
        bundle: a bundle's folder, in place of the shipped ones.
        plane: registers a volume slice by slice in this plane alone.
        orientation: where a volume's axes point, such as LAS, if its header doesn't say.
        device: a torch device; by default CUDA where there is one.
        fallback: whether a suspect volume is also tried with mutual information and with its header.
        start: a transform to start from, in ITK's, FreeSurfer's or FSL's format.
        keep_start: whether `start` is judged and used as it is.
        output_grid: `mri`; `pet`, the MRI's space at the PET's voxel size; or `header`, the PET's own voxels.
        motion_correction: whether a dynamic scan's frames are aligned with each other.
    """
    options = start, keep_start, output_grid, motion_correction
    result = Registrar(transform, task, bundle, plane, orientation, device, fallback, *options)(fixed, moving)
    warn_if_suspect(result.quality)
    return result
