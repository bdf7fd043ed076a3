"""A pair of pictures as HRNet's input."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import MapTransform, Transform
from monai.utils import convert_to_dst_type

from monai_hrnet.errors import InputError
from monai_hrnet.intensity.normalise import stack_pair
from monai_hrnet.intensity.pictures import network_channels


class NormalisePair(Transform):
    """Stacks (fixed, moving), each scaled to about 0..1. With `pet`, colour-mapped PET becomes activity."""

    def __init__(self, pet: bool = True, channels: int = 1) -> None:
        self.pet, self.channels = pet, channels

    def __call__(self, data: Sequence[Any]) -> Any:
        fixed, moving = (np.nan_to_num(torch.as_tensor(image).detach().cpu().numpy()) for image in data)
        if fixed.ndim != 3 or fixed.shape[1:] != moving.shape[1:]:
            raise InputError(
                f"A pair is two (channels, h, w) pictures of one size, not {fixed.shape} and {moving.shape}."
            )
        halves = network_channels(fixed, self.channels), network_channels(moving, self.channels, self.pet)
        image = stack_pair(*halves, self.channels)
        return convert_to_dst_type(image, data[0], dtype=torch.float32)[0]


class NormalisePaird(MapTransform):
    """`keys` are the fixed and the moving picture, and the pair goes to `output_key`."""

    def __init__(
        self,
        keys: Sequence[str] = ("fixed", "moving"),
        output_key: str = "image",
        pet: bool = True,
        channels: int = 1,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.output_key, self.normalise = output_key, NormalisePair(pet, channels)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        pair = [data[key] for key in self.key_iterator(data)]
        return {**data, self.output_key: self.normalise(pair)} if len(pair) == len(self.keys) else dict(data)
