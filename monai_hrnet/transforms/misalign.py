"""Random rigid and non-rigid misalignment, with its true field."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform, MapTransform, Randomizable
from monai.utils import TraceKeys, convert_to_dst_type, ensure_tuple_rep

from monai_hrnet.errors import InputError, check_choice
from monai_hrnet.geometry.flows import pixel_grid
from monai_hrnet.geometry.misalignment import PROTOCOLS, Protocol, draw_misalignment
from monai_hrnet.intensity.labels import holds_labels
from monai_hrnet.networks.warp import FlowWarp


def _plain(data: Any) -> torch.Tensor:
    return (data.as_tensor() if isinstance(data, MetaTensor) else torch.as_tensor(data)).float()


def _warped(data: Any, flow: torch.Tensor, mode: str, padding_mode: str) -> Any:
    picture = _plain(data)[None]
    moved = FlowWarp(mode, padding_mode)(picture, flow[None].to(picture.device))[0]
    if isinstance(data, MetaTensor):
        return MetaTensor(moved).copy_meta_from(data)
    return convert_to_dst_type(moved, data, dtype=torch.float32)[0]


class RandHybridMisalign(Randomizable, InvertibleTransform):
    """Gives (moved, flow) for a (channels, h, w) picture, with moved(x + flow(x)) = picture(x).

    With no `mode`, label maps keep their values and other pictures are interpolated.
    """

    def __init__(
        self, protocol: str | Protocol = "hybrid", mode: str | None = None, padding_mode: str = "zeros"
    ) -> None:
        self.protocol = (
            PROTOCOLS[check_choice("protocol", protocol, PROTOCOLS)] if isinstance(protocol, str) else protocol
        )
        self.mode, self.padding_mode = mode, padding_mode

    def randomize(self, data: Any) -> None:
        if data.ndim != 3:
            raise InputError(f"Misalignment takes a (channels, h, w) picture, not {tuple(data.shape)}.")
        self.drawn = draw_misalignment(self.R, self.protocol, data.shape[1:])

    def __call__(self, data: Any, randomize: bool = True, mode: str | None = None) -> tuple[Any, torch.Tensor]:
        if randomize:
            self.randomize(data)
        mode, flow = mode or self.mode, self.drawn.flow[0]
        if mode is None:
            is_labels = all(holds_labels(plane[..., None]) for plane in _plain(data).detach().cpu().numpy())
            mode = "nearest" if is_labels else "bilinear"
        moved = _warped(data, (self.drawn.source - pixel_grid(flow.shape[1:]))[0], mode, self.padding_mode)
        if isinstance(moved, MetaTensor):
            self.push_transform(moved, extra_info={"flow": flow, "mode": mode})
        return moved, flow

    def inverse(self, data: Any) -> Any:
        applied = self.pop_transform(data)[TraceKeys.EXTRA_INFO]
        return _warped(data, applied["flow"], applied["mode"], self.padding_mode)


class RandHybridMisalignd(Randomizable, MapTransform, InvertibleTransform):
    """Moves all `keys` alike, each by its own `mode`, and puts the true flow under `flow_key`."""

    def __init__(
        self,
        keys: KeysCollection = "moving",
        flow_key: str = "flow",
        allow_missing_keys: bool = False,
        mode: str | Sequence[str | None] | None = None,
        **options: Any,
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        self.flow_key, self.misalign = flow_key, RandHybridMisalign(**options)
        self.modes = ensure_tuple_rep(mode, len(self.keys))

    def set_random_state(
        self, seed: int | None = None, state: np.random.RandomState | None = None
    ) -> RandHybridMisalignd:
        self.misalign.set_random_state(seed, state)
        return self

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for n, (key, mode) in enumerate(self.key_iterator(data, self.modes)):
            result[key], result[self.flow_key] = self.misalign(data[key], randomize=n == 0, mode=mode)
        return result

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {**data, **{key: self.misalign.inverse(data[key]) for key in self.key_iterator(data)}}
