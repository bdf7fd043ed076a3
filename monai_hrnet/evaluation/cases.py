"""Seeded 256×256 cases from aligned pictures. Only the moving picture is misaligned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset

from monai_hrnet.errors import InputError, check_choice
from monai_hrnet.geometry.flows import pixel_grid, resize_image, sample
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE, PROTOCOLS, draw_misalignment, enlarge
from monai_hrnet.intensity.palettes import invert_palette
from monai_hrnet.intensity.pictures import activity_levels, is_coloured
from monai_hrnet.io.formats import stem
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.palettes import read_palette
from monai_hrnet.io.pictures import from_pixels
from monai_hrnet.io.read import read_image
from monai_hrnet.simulation.cases import brain_mask

_SHAPE = (PROTOCOL_SIZE, PROTOCOL_SIZE)


@dataclass(frozen=True)
class Case:
    """moving(x + flow(x)) = aligned(x). `mask` is (1, 1, h, w), and marks where the error counts."""

    name: str
    draw: int
    fixed: Image
    moving: Image
    aligned: Image
    flow: Tensor
    mask: Tensor


def _levels(image: Image) -> Tensor:
    """(1, channels, h, w) in 0..255."""
    if image.is_volume:
        raise InputError(f"{image.name} is a volume among pictures.")
    planes = image.planes()
    planes = planes[:3] if len(planes) >= 3 else planes[:1]
    scale = 1 if planes.dtype == np.uint8 else 255 / planes.max()
    return torch.from_numpy(planes.astype(np.float32))[None].clamp_min(0) * scale


def _as_image(levels: Tensor, name: str) -> Image:
    return from_pixels(levels[0].permute(1, 2, 0).round().clamp(0, 255).byte().numpy(), name)


def _on_black_square(picture: Tensor) -> Tensor:
    height, width = (max(picture.shape[2:]) - side for side in picture.shape[2:])
    return resize_image(
        functional.pad(picture, (width // 2, width - width // 2, height // 2, height - height // 2)), _SHAPE
    )


class ProtocolCases(Dataset):
    """Brains lie on black. Photographs are enlarged, warped and only then cropped, so that no border shows.

    Args:
        pairs: a folder with `fixed/` and `moving/`, or (fixed, moving) sources.
        content: `pet` or `photograph`.
        palette: of colour PET, to find its brain. Without one, activity is estimated from the colours.
        other_scene: the control, in which each fixed picture is another pair's.
        most: takes at most this many pairs, evenly spread.
    """

    def __init__(
        self,
        pairs: Path | str | Sequence[tuple[Any, Any]],
        content: str,
        protocol: str = "hybrid",
        palette: Path | str | None = None,
        draws: int = 1,
        seed: int = 0,
        other_scene: bool = False,
        most: int | None = None,
    ) -> None:
        self.pairs = list_pairs(pairs) if isinstance(pairs, Path | str) else list(pairs)
        if most and most < len(self.pairs):
            self.pairs = [self.pairs[n * len(self.pairs) // most] for n in range(most)]
        self.is_pet, self.protocol = content == "pet", check_choice("protocol", protocol, PROTOCOLS)
        self.palette = read_palette(palette) if palette else None
        self.draws, self.seed, self.other_scene = draws, seed, other_scene

    def __len__(self) -> int:
        return len(self.pairs) * self.draws

    def __iter__(self) -> Iterator[Case]:
        return (self[index] for index in range(len(self)))

    def _brain(self, aligned: Tensor) -> Tensor:
        planes = aligned[0].numpy()
        if is_coloured(planes) and self.palette is not None:
            activity = invert_palette(np.moveaxis(planes, 0, -1) / 255, self.palette)
        else:
            activity = activity_levels(planes.round().astype(np.uint8)) / (1 if is_coloured(planes) else 255)
        return torch.from_numpy(brain_mask(activity))[None, None]

    def __getitem__(self, index: int) -> Case:
        if index >= len(self):
            raise IndexError(index)
        number, draw = divmod(index, self.draws)
        # A third of the way round: half would give pet_mri/test the same slice in another contrast.
        other = (number + max(1, len(self.pairs) // 3) * self.other_scene) % len(self.pairs)
        sources = read_image(self.pairs[other][0]), read_image(self.pairs[number][1])
        fixed, aligned = map(_levels, sources)
        if not self.other_scene and fixed.shape[2:] != aligned.shape[2:]:
            raise InputError(
                f"{sources[1].name} is not the size of {sources[0].name}, so they can't be an aligned pair."
            )
        drawn = draw_misalignment(np.random.RandomState([self.seed, number, draw]), PROTOCOLS[self.protocol], _SHAPE)
        grid = pixel_grid(_SHAPE)
        if self.is_pet:
            fixed, aligned = _on_black_square(fixed), _on_black_square(aligned)
            moving, mask = sample(aligned, drawn.source), self._brain(aligned)
        else:

            def crop(picture: Tensor, points: Tensor) -> Tensor:
                corner = torch.tensor([(side - PROTOCOL_SIZE) // 2 for side in picture.shape[2:]]).view(1, 2, 1, 1)
                return sample(picture, points + corner, padding="reflection")

            fixed, aligned = crop(enlarge(fixed), grid), enlarge(aligned)
            moving, aligned = crop(aligned, drawn.source), crop(aligned, grid)
            mask = ((grid + drawn.flow >= 0) & (grid + drawn.flow <= PROTOCOL_SIZE - 1)).all(1, keepdim=True)
        names = sources[0].name, sources[1].name, sources[1].name
        images = [_as_image(*named) for named in zip((fixed, moving, aligned), names, strict=True)]
        return Case(stem(Path(names[1])), draw, *images, drawn.flow, mask)  # type: ignore[call-arg, arg-type]
