"""`register`, and the settings that it shares with the command line, the transforms and the bundles."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from monai_hrnet.alignment import align
from monai_hrnet.alignment.quality import Quality
from monai_hrnet.bundles.models import Model, load_model
from monai_hrnet.choices import PLANES, TRANSFORMS
from monai_hrnet.errors import SuspectResultWarning, check_choice
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.io.atomic import check_folder
from monai_hrnet.io.read import paths_among, read_image
from monai_hrnet.io.space import orientation_axes
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.results.folder import RESULT_FILES
from monai_hrnet.results.result import Result


def warn_if_suspect(quality: Quality) -> None:
    if not quality.is_good:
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

    def __post_init__(self) -> None:
        check_choice("transform", self.transform or "rigid", TRANSFORMS)
        check_choice("plane", self.plane or "axial", PLANES)
        orientation_axes(self.orientation or "RAS")

    @property
    def model(self) -> Model:
        return self.model_with(None)

    def model_with(self, network: HRNet | None) -> Model:
        """The bundle's model, or its settings with another `network`."""
        return load_model(self.task, self.bundle, self.device, network and network.eval())

    def settings(self, model: Model, is_volume: bool) -> dict[str, Any]:
        return {
            "task": model.task,
            "content": model.settings.content,
            "weights": model.weights_id,
            "transform": self.transform or ("rigid" if is_volume else "hybrid"),
            "plane": self.plane,
            "orientation": self.orientation,
            "inverted": False,
        }

    def __call__(self, fixed_source: Any, moving_source: Any, model: Model | None = None) -> Result:
        model = model or self.model
        fixed = read_image(fixed_source, self.orientation, "fixed image")
        moving = read_image(moving_source, self.orientation, "moving image")
        alignment = align(
            model.network,
            fixed,
            moving,
            replace(model.settings, transform=self.transform, plane=self.plane, fallback=self.fallback),
        )
        mapping, quality, settings = alignment.mapping, alignment.quality, self.settings(model, fixed.is_volume)
        quality = quality.with_notes(fixed.notes + moving.notes)
        return Result(fixed, moving, mapping, quality, settings, paths_among(fixed_source, moving_source))

    def into_folder(
        self,
        fixed: Any,
        moving: Any,
        folder: Path | str,
        overwrite: bool = False,
        fuser: Fuser | None = None,
        **record: Any,
    ) -> Result:
        """Registers, perhaps fuses, and saves. A folder that is taken is refused before any work."""
        check_folder(Path(folder), RESULT_FILES, paths_among(fixed, moving), overwrite)
        result = self(fixed, moving)
        result = replace(result, settings=result.settings | record)
        result.save(folder, overwrite, fuser(result.fixed, result.image) if fuser else None)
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
    """
    result = Registrar(transform, task, bundle, plane, orientation, device, fallback)(fixed, moving)
    warn_if_suspect(result.quality)
    return result
