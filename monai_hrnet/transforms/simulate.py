"""Simulated PET from a FreeSurfer label map."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform, Randomizable, Transform

from monai_hrnet.errors import InputError, check_choice
from monai_hrnet.geometry.grid import block_to_voxel
from monai_hrnet.simulation.anatomy import tissues_from_labels
from monai_hrnet.simulation.pet import TRACERS, simulate_pet


class RandSimulatePET(Randomizable, Transform):
    """From (1, x, y, z) labels with cubic voxels, a PET at half the resolution whose affine aligns it with them."""

    def __init__(self, tracer: str = "fdg", foci: bool = False) -> None:
        self.tracer, self.foci = check_choice("tracer", tracer, TRACERS), foci

    def __call__(self, data: Any) -> MetaTensor:
        labels = data if isinstance(data, MetaTensor) else MetaTensor(data)
        affine = labels.affine.numpy()
        spacing = np.linalg.norm(affine[:3, :3], axis=0)
        if labels.ndim != 4 or len(labels) != 1 or np.ptp(spacing) > 0.1 * spacing.min():
            raise InputError(
                f"Simulation takes (1, x, y, z) labels with cubic voxels, not {tuple(labels.shape)} at {spacing} mm."
            )
        activity = simulate_pet(
            tissues_from_labels(labels.array[0]), self.R, self.tracer, float(spacing.mean()), self.foci
        )
        name = {key: value for key, value in labels.meta.items() if key == "filename_or_obj"}
        return MetaTensor(torch.from_numpy(activity)[None], torch.from_numpy(affine @ block_to_voxel(2)), name)


class RandSimulatePETd(Randomizable, MapTransform):
    """Reads the labels at `key`, and puts the PET under `output_key`."""

    def __init__(
        self, key: str = "label", output_key: str = "moving", allow_missing_keys: bool = False, **options: Any
    ) -> None:
        MapTransform.__init__(self, key, allow_missing_keys)
        self.output_key, self.simulate = output_key, RandSimulatePET(**options)

    def set_random_state(self, seed: int | None = None, state: np.random.RandomState | None = None) -> RandSimulatePETd:
        self.simulate.set_random_state(seed, state)
        return self

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item = dict(data)
        for key in self.key_iterator(data):
            item[self.output_key] = self.simulate(data[key])
        return item
