"""Training pairs cut from aligned photographs, and made-up sensors that widen small data sets."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor

from monai_hrnet.errors import InputError
from monai_hrnet.geometry.flows import pixel_grid, resize_image, sample
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE, Protocol, cubic_noise, draw_misalignment, enlarge
from monai_hrnet.intensity.normalise import normalise
from monai_hrnet.intensity.pictures import network_channels
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.read import read_image
from monai_hrnet.simulation.fields import pick
from monai_hrnet.training.stream import MOTIONS, Sample, SampleStream
from monai_hrnet.transforms import NormalisePair

# A whole picture, first as it comes and then roughly aligned; and a tile of it at its own resolution.
_VIEW_SHARES = {"hybrid": 0.42, "near": 0.2, "tile": 0.38}
_TILE = Protocol(1.5, 4, 0.02, 1.2)
_LONGEST_SIDE = 1024  # bounds memory; the network only ever sees small crops


def invent_sensor(colours: Tensor, random: np.random.RandomState) -> Tensor:
    """A grey picture from (1, channels, h, w), by a random colour map, uneven gain, blur and speckle."""
    channels, shape = colours.shape[1], colours.shape[2:]
    directions = torch.tensor(random.normal(0, random.uniform(1, 4), (3, channels)), dtype=torch.float32)
    phases = torch.tensor(random.uniform(0, 2 * np.pi, (3, 1)), dtype=torch.float32)
    waves = (directions @ colours[0].flatten(1) + phases).sin().view(1, 3, *shape)
    gains = cubic_noise(random, 3, 1, shape) + random.uniform(0, 0.8) * cubic_noise(random, 3, 5, shape)
    picture = normalise((waves * gains).sum(1, keepdim=True))
    picture = torch.from_numpy(gaussian_filter(picture.numpy(), (0, 0, *[random.uniform(0, 1.3)] * 2)))
    if random.rand() < 0.4:
        looks = random.uniform(3, 30)
        speckle = np.random.default_rng(random.randint(2**31)).standard_gamma(looks, shape, np.float32) / looks
        picture = (picture + 0.1) * torch.from_numpy(speckle)
    return picture


def _expose(picture: Tensor, random: np.random.RandomState) -> Tensor:
    gains = torch.tensor(np.exp(random.normal(0, 0.07, (picture.shape[1], 1, 1))), dtype=torch.float32)
    return (picture.clamp_min(0) * gains) ** np.exp(random.normal(0, 0.2))


class PhotographPairs(SampleStream):
    """Random crops, with the moving one misaligned before it is cut so that no border gives the motion away.

    Args:
        folders: how often to draw from each folder of `fixed/` and `moving/` pictures.
        invented_share: the share of pairs whose moving picture is made up from the real ones.
        content: `photograph` or `pet`, as the bundle's metadata has it.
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
    ) -> None:
        super().__init__(samples_per_epoch, seed)
        self.size, self.channels, self.invented_share, self.content = size, channels, invented_share, content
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

    def draw(self, random: np.random.RandomState) -> Sample:
        scenes = self.scenes[pick(random, self.shares)]
        view, shape = pick(random, _VIEW_SHARES), (self.size, self.size)
        tiled = view == "tile" and self.content != "pet"
        fixed, moving = (picture.float() for picture in scenes[random.randint(len(scenes))][tiled])
        misalignment = draw_misalignment(random, _TILE if view == "tile" else MOTIONS[view], shape)

        angle = random.normal(0, 0.12) + (random.randint(4) * np.pi / 2 if random.rand() < 0.3 else 0)
        axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        axes = axes * [1, random.choice([-1, 1])] * np.exp(random.normal(0, 0.13) + random.normal(0, 0.04, 2))
        sides = np.array(fixed.shape[2:])
        centre = sides / 2 + random.uniform(-1, 1, 2) * np.maximum(sides / 2 - 0.55 * self.size, 0)

        def cut(picture: Tensor, points: Tensor) -> Tensor:
            turned = torch.tensor(axes, dtype=torch.float32) @ (points - self.size / 2).flatten(2)
            points = (turned + torch.tensor(centre, dtype=torch.float32)[:, None]).view_as(points)
            return sample(picture, points, padding="border" if self.content == "pet" else "reflection")

        grid = pixel_grid(shape)
        if random.rand() < self.invented_share:
            moving = invent_sensor(cut(torch.cat([fixed, moving], 1), misalignment.source), random)
        else:
            moving = cut(moving, misalignment.source)
        pictures = [_expose(picture, random) for picture in (cut(fixed, grid), moving)]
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
