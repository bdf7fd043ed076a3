"""Registration as a step in a MONAI pipeline."""

import copy
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform, MapTransform
from monai.utils import TraceKeys, ensure_tuple, ensure_tuple_rep

from monai_hrnet.errors import InputError, check_choice
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.image import Image
from monai_hrnet.io.read import read_image
from monai_hrnet.io.tensors import to_metatensor
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.results.belonging import Space
from monai_hrnet.results.registration import Registrar, warn_if_suspect
from monai_hrnet.results.result import Result
from monai_hrnet.results.spaces import SpaceMapping

_MODES = ("bilinear", "nearest")


def _with_metadata(image: Image, source: Any) -> MetaTensor:
    """`image`, under the name and with the history of the `source` that it was made from."""
    tensor = to_metatensor(image)
    if isinstance(source, MetaTensor):
        placed = {"affine": tensor.affine, "original_affine": tensor.affine.numpy().copy(), "space": "RAS"}
        placed |= {"spatial_shape": np.array(tensor.shape[1:]), "original_channel_dim": 0}
        placed |= {"sform_code": np.array(1, np.int16)} if "sform_code" in source.meta else {}
        tensor.meta = copy.deepcopy(source.meta) | placed
        tensor.applied_operations = list(source.applied_operations)
    elif isinstance(source, str | os.PathLike):
        tensor.meta["filename_or_obj"] = str(source)
    return tensor


class RegisterPair(InvertibleTransform):
    """From (fixed, moving), the moving image on the fixed grid, with `meta["verdict"]`.

    Options are `register`'s. A `network` that is given takes the place of the bundle's.
    """

    def __init__(self, network: HRNet | None = None, **options: Any) -> None:
        self.network, self.registrar = network, Registrar(**options)

    def register(self, fixed: Any, moving: Any, network: HRNet | None = None) -> Result:
        result = self.registrar(fixed, moving, self.registrar.model_with(network or self.network))
        warn_if_suspect(result.quality)
        return result

    def _traced(self, moved: Image, source: Any, spaces: SpaceMapping, own_grid: Grid, is_labels: bool) -> MetaTensor:
        tensor = _with_metadata(moved, source)
        # Only the geometry is kept, as the history is copied wherever the tensor goes.
        fixed, moving = Space(moved.grid, moved.is_picture), Space(own_grid, spaces.moving.is_picture)
        spaces = SpaceMapping(spaces.mapping, fixed, moving, spaces.frame_mappings)
        self.push_transform(tensor, extra_info={"back": {"spaces": spaces}, "how": {"mode": _MODES[is_labels]}})
        return tensor

    def registered(self, result: Result, moving: Any) -> MetaTensor:
        tensor = self._traced(result.image, moving, result.spaces, result.moving.grid, result.moving.is_labels)
        tensor.meta["verdict"] = result.quality.verdict
        return tensor

    def carry(self, result: Result, source: Any, mode: str | None = None) -> MetaTensor:
        """Another image from the moving space. With no `mode`, a label map keeps its values."""
        image = read_image(source, self.registrar.orientation)
        is_labels = image.is_labels if mode is None else check_choice("mode", mode, _MODES) == "nearest"
        return self._traced(result.spaces.carry(image, is_labels), source, result.spaces, image.grid, is_labels)

    def __call__(self, data: Sequence[Any]) -> MetaTensor:
        return self.registered(self.register(*data), data[1])

    def inverse(self, data: MetaTensor) -> MetaTensor:
        """Back to the grid that the image came from."""
        applied = self.pop_transform(data)[TraceKeys.EXTRA_INFO]
        spaces: SpaceMapping = applied["back"]["spaces"]
        fixed = spaces.fixed
        if tuple(data.shape[1:]) != fixed.grid.shape[: fixed.grid.dimensions]:
            raise InputError(
                f"A shape of {tuple(data.shape)} is not that of the registered image, so it can't go back."
            )
        frames = data.as_tensor().detach().cpu().numpy().reshape(-1, *fixed.grid.shape)
        image = Image.from_frames("the registered image", fixed.grid, frames, is_picture=fixed.is_picture)
        return _with_metadata(spaces.inverse().resample(image, applied["how"]["mode"] == "nearest"), data)


class RegisterPaird(MapTransform, InvertibleTransform):
    """Registers the second of `keys` to the first. Options are `RegisterPair`'s.

    Args:
        output_key: for the registered image.
        verdict_key: for `good` or `suspect`.
        also_keys: images in the moving space, which are carried along in place.
        mode: `bilinear` or `nearest` for each of those. By default label maps keep their values.
        transform_key: for the linear part, a 4×4 matrix from the fixed image's points to the moving image's.
        frames_key: for a dynamic scan's (frames, 4, 4) matrices, one for each frame.
        displacement_key: for the whole mapping where it is not linear, as world vectors on the fixed grid.
        quality_key: for `verdict`, `expected_error`, `belonging`, `method` and `reasons`, in a form that batches.
    """

    def __init__(
        self,
        keys: Sequence[str] = ("fixed", "moving"),
        output_key: str = "registered",
        verdict_key: str = "verdict",
        also_keys: KeysCollection = (),
        mode: str | Sequence[str | None] | None = None,
        transform_key: str = "transform",
        displacement_key: str = "displacement",
        frames_key: str = "frame_transforms",
        quality_key: str = "quality",
        allow_missing_keys: bool = False,
        **options: Any,
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        self.output_key, self.verdict_key, self.also_keys = output_key, verdict_key, ensure_tuple(also_keys)
        self.transform_key, self.displacement_key, self.quality_key = transform_key, displacement_key, quality_key
        self.frames_key = frames_key
        self.modes, self.pair = ensure_tuple_rep(mode, len(self.also_keys)), RegisterPair(**options)

    def _present(self, data: Mapping[Hashable, Any], keys: Sequence[Hashable]) -> list[Hashable]:
        if (missing := [key for key in keys if key not in data]) and not self.allow_missing_keys:
            raise KeyError(f"RegisterPaird needs the keys {missing}, unless allow_missing_keys is set.")
        return [key for key in keys if key in data]

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item, present = dict(data), self._present(data, [*self.keys, *self.also_keys])
        if not set(self.keys) <= set(present):
            return item
        fixed, moving = (data[key] for key in self.keys)
        result = self.pair.register(fixed, moving)
        for key, mode in zip(self.also_keys, self.modes, strict=True):
            if key in present:
                item[key] = self.pair.carry(result, data[key], mode)
        quality = result.quality
        item[self.output_key], item[self.verdict_key] = self.pair.registered(result, moving), quality.verdict
        item[self.transform_key] = torch.from_numpy(result.mapping.matrix.copy())
        if result.frame_mappings:
            item[self.frames_key] = torch.from_numpy(np.array([one.matrix for one in result.frame_mappings]))
        if result.mapping.residual is not None:
            item[self.displacement_key] = torch.from_numpy(result.mapping.displacement(result.fixed.grid))
        item[self.quality_key] = {
            "verdict": quality.verdict,
            "expected_error": quality.expected_error,
            "belonging": quality.figures["belonging"],
            "method": quality.method,
            "reasons": " ".join(quality.reasons),
        }
        return item

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        keys = self._present(data, list(dict.fromkeys([self.output_key, *self.also_keys])))
        return {**data, **{key: self.pair.inverse(data[key]) for key in keys}}
