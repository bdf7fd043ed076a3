"""Random rigid and non-rigid misalignment, with its true field."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Randomizable, Transform
from monai.utils import convert_to_dst_type

from monai_hrnet.errors import InputError, check_choice
from monai_hrnet.geometry.flows import sample
from monai_hrnet.geometry.misalignment import PROTOCOLS, Protocol, draw_misalignment


class RandHybridMisalign(Randomizable, Transform):
    """Gives (moved, flow) for a (channels, h, w) picture, with moved(x + flow(x)) = picture(x)."""

    def __init__(
        self, protocol: str | Protocol = "hybrid", mode: str = "bilinear", padding_mode: str = "zeros"
    ) -> None:
        self.protocol = (
            PROTOCOLS[check_choice("protocol", protocol, PROTOCOLS)] if isinstance(protocol, str) else protocol
        )
        self.mode, self.padding_mode = mode, padding_mode

    def randomize(self, data: Any) -> None:
        if data.ndim != 3:
            raise InputError(f"Misalignment takes a (channels, h, w) picture, not {tuple(data.shape)}.")
        self.drawn = draw_misalignment(self.R, self.protocol, data.shape[1:])

    def __call__(self, data: Any, randomize: bool = True) -> tuple[Any, torch.Tensor]:
        if randomize:
            self.randomize(data)
        picture = torch.as_tensor(data).float()[None]
        moved = sample(picture, self.drawn.source.to(picture.device), self.mode, self.padding_mode)[0]
        return convert_to_dst_type(moved, data, dtype=torch.float32)[0], self.drawn.flow[0]


class RandHybridMisalignd(Randomizable, MapTransform):
    """Moves all `keys` alike, and puts the true flow under `flow_key`."""

    def __init__(
        self, keys: KeysCollection = "moving", flow_key: str = "flow", allow_missing_keys: bool = False, **options: Any
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        self.flow_key, self.misalign = flow_key, RandHybridMisalign(**options)

    def set_random_state(
        self, seed: int | None = None, state: np.random.RandomState | None = None
    ) -> "RandHybridMisalignd":
        self.misalign.set_random_state(seed, state)
        return self

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for n, key in enumerate(self.key_iterator(data)):
            result[key], result[self.flow_key] = self.misalign(data[key], randomize=n == 0)
        return result
