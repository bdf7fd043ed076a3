"""Training pairs cut from aligned photographs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.flows import pixel_grid, resize_image, sample
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE, Protocol, cubic_noise, draw_misalignment, enlarge
from monai_hrnet.intensity.normalise import normalise
from monai_hrnet.intensity.pictures import network_channels
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.read import read_image
from monai_hrnet.simulation.fields import pick
from monai_hrnet.training.photograph_looks import expose, invent_sensor, relight
from monai_hrnet.training.stream import MOTIONS, Sample, SampleStream
from monai_hrnet.transforms import NormalisePair

# A whole picture, first as it comes and then roughly aligned; and a tile of it at its own resolution.
_VIEW_SHARES = {"hybrid": 0.42, "near": 0.2, "tile": 0.38}
_TILE = Protocol(1.5, 4, 0.02, 1.2)
_LONGEST_SIDE = 1024  # bounds memory; the network only ever sees small crops


@dataclass(frozen=True)
class _Crop:
    """Where a square of `size` pixels lies in a scene. `bend` holds the quadratic terms of that mapping."""

    size: int
    centre: Tensor
    axes: Tensor
    bend: Tensor
    padding: str

    def cut(self, picture: Tensor, points: Tensor) -> Tensor:
        offsets = (points - self.size / 2).flatten(2)
        products = (offsets[:, :, None] * offsets[:, None]).flatten(1, 2) / self.size
        in_scene = self.axes @ (offsets + self.bend @ products) + self.centre[:, None]
        return sample(picture, in_scene.view_as(points), padding=self.padding)


class PhotographPairs(SampleStream):
    """Random crops, with the moving one misaligned before it is cut so that no border gives the motion away.

    Args:
        folders: how often to draw from each folder of `fixed/` and `moving/` pictures.
        invented_share: the share of pairs whose moving picture is made up from the real ones.
        content: `photograph` or `pet`, as the bundle's metadata has it.
        relit_share: the share of pictures that get another light and camera.
        reshaped_share: the share of scenes that are zoomed and bent further than usual.
        blended_share: the share of pairs in which a second scene shows through.
    """

    def __init__(
        self,
        folders: Mapping[str, float],
        size: int,
        channels: int,
        samples_per_epoch: int,
        seed: int = 0,
        invented_share: float = 0.0,
        content: str = "photograph",
        relit_share: float = 0.0,
        reshaped_share: float = 0.0,
        blended_share: float = 0.0,
    ) -> None:
        super().__init__(samples_per_epoch, seed)
        self.size, self.channels, self.invented_share, self.content = size, channels, invented_share, content
        self.relit_share, self.reshaped_share, self.blended_share = relit_share, reshaped_share, blended_share
        self.shares = {folder: share / sum(folders.values()) for folder, share in folders.items() if share > 0}

    @cached_property
    def scenes(self) -> dict[str, list[dict[bool, tuple[Tensor, Tensor]]]]:
        return {folder: [self._load(*pair) for pair in list_pairs(folder)] for folder in self.shares}

    def _load(self, fixed_path: Path, moving_path: Path) -> dict[bool, tuple[Tensor, Tensor]]:
        """Both pictures at their own resolution (for tiles), and as the network sees a protocol's crop."""
        fixed = network_channels(read_image(fixed_path).planes(), self.channels)
        moving = network_channels(read_image(moving_path).planes(), self.channels, self.content == "pet")
        if fixed.shape[2:] != moving.shape[2:]:
            raise InputError(f"{moving_path} is not the size of {fixed_path}, so they can't be an aligned pair.")

        def scaled(picture: Tensor, factor: float) -> Tensor:
            return normalise(resize_image(picture, [round(side * factor) for side in picture.shape[2:]])).half()

        if self.content == "pet":
            whole = self.size / max(fixed.shape[2:])
        else:
            fixed, moving, whole = enlarge(fixed), enlarge(moving), self.size / PROTOCOL_SIZE
        tile = min(1, _LONGEST_SIDE / max(fixed.shape[2:]))
        return {
            True: (scaled(fixed, tile), scaled(moving, tile)),
            False: (scaled(fixed, whole * tile), scaled(moving, whole * tile)),
        }

    def _crop(self, random: np.random.RandomState, sides: np.ndarray) -> _Crop:
        is_reshaped = random.rand() < self.reshaped_share
        angle = random.normal(0, 0.12) + (random.randint(4) * np.pi / 2 if random.rand() < 0.3 else 0)
        axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        zoom = np.exp((random.normal(0, 0.13) + random.normal(0, 0.04, 2)) * (2.2 if is_reshaped else 1))
        centre = sides / 2 + random.uniform(-1, 1, 2) * np.maximum(sides / 2 - 0.55 * self.size * zoom.min(), 0)
        parts = centre, axes * [1, random.choice([-1, 1])] * zoom, random.normal(0, 0.12 * is_reshaped, (2, 4))
        place, turn, bend = (torch.tensor(part, dtype=torch.float32) for part in parts)
        return _Crop(self.size, place, turn, bend, "border" if self.content == "pet" else "reflection")

    def _pair(self, random: np.random.RandomState, scene: tuple[Tensor, Tensor], source: Tensor) -> list[Tensor]:
        fixed, moving = (picture.float() for picture in scene)
        crop = self._crop(random, np.array(fixed.shape[2:]))
        if random.rand() < self.invented_share:
            moving = invent_sensor(crop.cut(torch.cat([fixed, moving], 1), source), random)
        else:
            moving = crop.cut(moving, source)
        return [crop.cut(fixed, pixel_grid(source.shape[2:])), moving]

    def draw(self, random: np.random.RandomState) -> Sample:
        scenes = self.scenes[pick(random, self.shares)]
        view, shape = pick(random, _VIEW_SHARES), (self.size, self.size)
        tiled, grid = view == "tile" and self.content != "pet", pixel_grid(shape)
        misalignment = draw_misalignment(random, _TILE if view == "tile" else MOTIONS[view], shape)
        pictures = self._pair(random, scenes[random.randint(len(scenes))][tiled], misalignment.source)
        if random.rand() < self.blended_share:
            others = self._pair(random, scenes[random.randint(len(scenes))][tiled], misalignment.source)
            # Soft borders, as a sharp one would be a landmark in both pictures.
            share = (random.uniform(0.5, 3) * cubic_noise(random, 1, 3, shape) - 1).sigmoid()
            shares = share, sample(share, misalignment.source, padding="border")
            pictures = [own + part * (other - own) for own, other, part in zip(pictures, others, shares, strict=True)]
        pictures = [expose(picture, random) for picture in pictures]
        pictures = [relight(one, random) if random.rand() < self.relit_share else one for one in pictures]
        if view != "hybrid" and random.rand() < 0.4:
            # A picture that has been warped once has run out along some edge, and repeats it there.
            low, high = (torch.tensor(random.uniform(-20, 14, (2, 1, 1)), dtype=torch.float32) for _ in range(2))
            pictures[1] = sample(pictures[1], grid.clamp(low, self.size - 1 - high), padding="border")
            shown = (grid + misalignment.flow >= low) & (grid + misalignment.flow <= self.size - 1 - high)
        else:
            shown = (grid + misalignment.flow >= 0) & (grid + misalignment.flow <= self.size - 1)
        return {
            "image": NormalisePair(False, self.channels)([picture[0] for picture in pictures]),
            "flow": misalignment.flow[0],
            "mask": shown.all(1).float() + 0.02,
        }
