"""Slices through a volume case, on which its fusion is scored and drawn as a picture's is."""

import numpy as np

from monai_hrnet.choices import PLANES
from monai_hrnet.evaluation.measure import Row, measure_fusion
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.intensity.normalise import to_grey_levels
from monai_hrnet.io.pictures import from_pixels
from monai_hrnet.report.brain import find_brain
from monai_hrnet.report.views import cut_view, view_grid
from monai_hrnet.simulation.cases import VolumeCase

TRUE = "true alignment"
_OFFSETS_MM = (-36, -22, -8, 8, 22, 36)  # from the brain's centre; none lies between the hemispheres
_SHOWN_MM = 8
_SIDE_PX = 210  # a millimetre each


class CaseSlices:
    """The MRI, and the PET as it lies unregistered, after each of `mappings`, and in truth."""

    def __init__(self, case: VolumeCase, mappings: dict[str, PointMapping], plane: str | None) -> None:
        self.case, self.planes = case, [plane] if plane else list(PLANES[::-1])
        self.mappings = {"unregistered": PointMapping(np.eye(4)), **mappings, TRUE: PointMapping(case.truth)}
        self.mri, self.pet = (to_grey_levels(one.reference, False).astype(np.float32) for one in (case.mri, case.pet))

    def _view(self, plane: str, offset_mm: float) -> Grid:
        centre = self.case.brain.mean(1) + offset_mm * np.eye(3)[PLANES.index(plane)]
        return view_grid(plane.title(), centre, _SIDE_PX)

    def _cut(self, view: Grid) -> dict[str, np.ndarray]:
        pets = {name: cut_view(self.pet, self.case.pet.grid, view, one) for name, one in self.mappings.items()}
        return {"fixed": cut_view(self.mri, self.case.mri.grid, view), **pets}

    def fusion_rows(self, fuser: Fuser) -> list[Row]:
        """A slice that is blank in any alignment is left out of all, so that their scores compare."""
        rows = []
        for view in (self._view(plane, offset_mm) for plane in self.planes for offset_mm in _OFFSETS_MM):
            pictures = {name: np.rint(values).astype(np.uint8) for name, values in self._cut(view).items()}
            if all(np.ptp(picture) for picture in pictures.values()):
                images = {name: from_pixels(picture, name) for name, picture in pictures.items()}
                rows += measure_fusion(images.pop("fixed"), images[TRUE], images, fuser)
        return rows

    def pictures(self) -> dict[str, np.ndarray]:
        """One slice of each plane, side by side, without the face."""
        brain, planes = find_brain(self.mri, self.case.mri.grid, self.case.brain.mean(1)), []
        for view in (self._view(plane, _SHOWN_MM) for plane in self.planes):
            shown = cut_view(brain.shown, brain.grid, view)
            planes.append({name: np.rint(shown * values).astype(np.uint8) for name, values in self._cut(view).items()})
        return {name: np.hstack([plane[name] for plane in planes]) for name in planes[0]}
