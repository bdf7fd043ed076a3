"""Cuts square windows from two images, wherever they lie in space, and matches them with the network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monai_hrnet.alignment.scores import WindowScores, roughness, score_windows
from monai_hrnet.compiled import cpu_has_bfloat16
from monai_hrnet.geometry.flows import resize_flow, warp
from monai_hrnet.geometry.grid import Grid, move_points
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.resample import read_points
from monai_hrnet.intensity.normalise import normalise
from monai_hrnet.networks.cdap import Encoding
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.threads import side_by_side, thread_count

IDENTITY = PointMapping(np.eye(4))
_SUBJECT_LEVEL = 0.25  # of a normalised PET; above it lies the brain
_CPU_BATCH = 12  # more would fall out of the processor's cache


@dataclass(frozen=True)
class Canvas:
    """An image ready to be cut: float32 channels on a grid about as fine as the windows.

    Attributes:
        extend: whether the edge repeats beyond the grid. Otherwise it is black there.
        oversample: how many samples along each side of a window's pixel are averaged.
        has_data: the share of each voxel that was measured, on a grid of its own, unless all were.
    """

    channels: Sequence[np.ndarray]
    grid: Grid
    extend: bool = False
    oversample: int = 1
    has_data: tuple[np.ndarray, Grid] | None = None

    def covers(self, points: np.ndarray, margin_voxels: float = 0.0) -> np.ndarray:
        inside = self.grid.contains(points, margin_voxels)
        if self.has_data is None:
            return inside
        shares, grid = self.has_data
        return inside & (read_points(shares, move_points(grid.world_to_voxel, points), extend=True) > 0.5)

    def cut(self, windows: Sequence[Grid], mappings: Sequence[PointMapping]) -> Tensor:
        """Normalised (windows, channels, size, size) images, each seen through its mapping."""
        images = []
        for window, mapping in zip(windows, mappings, strict=True):
            fine = (window.shape[0] * self.oversample, window.shape[1] * self.oversample, 1)
            read = Resampler(mapping, self.grid, window.resized(fine) if self.oversample > 1 else window)
            images.append([read(channel, extend=self.extend)[0][..., 0].T for channel in self.channels])
        batch = torch.from_numpy(np.array(images))
        return normalise(functional.avg_pool2d(batch, self.oversample) if self.oversample > 1 else batch)


@dataclass(frozen=True)
class Matches:
    """What the network found in each window, on a lattice of cells.

    Attributes:
        points: (3, windows, cells, cells), the cells' centres in the fixed image's world.
        shifts: the same shape; from there to the point that shows the same thing once the mapping is applied.
        confidence: (windows, cells, cells), and 0 where either image has no data.
        scores: how well each window matched.
        roughness: of the moving windows.
    """

    points: np.ndarray
    shifts: np.ndarray
    confidence: np.ndarray
    scores: WindowScores
    roughness: float


class WindowMatcher:
    """Encodes the fixed image's windows once, for any number of tries with the moving one.

    With `may_round`, a processor that has bfloat16 encodes in it, as in training. That suits a fit to many windows.
    """

    def __init__(
        self, network: HRNet, fixed: Canvas, windows: Sequence[Grid], cells: int, may_round: bool = False
    ) -> None:
        self.network, self.windows, self.cells = network, list(windows), cells
        self.has_background = not fixed.extend
        self.device = next(network.parameters()).device
        self.precision = partial(torch.autocast, "cpu", torch.bfloat16, may_round and cpu_has_bfloat16())

        @torch.inference_mode()
        def encode(part: slice) -> tuple[Tensor, Encoding]:
            images = fixed.cut(self.windows[part], [IDENTITY] * len(self.windows[part])).to(self.device)
            with self.precision():
                return images, network.encode_fixed(images)

        images, encodings = zip(*side_by_side(encode, self._batches(len(windows))), strict=True)
        with torch.inference_mode():
            self.images, self.encoding = torch.cat(images), Encoding.join(encodings)
            self.roughness = roughness(self.images)
        self.lattices = [window.resized((cells, cells, 1)) for window in windows]
        self.points = np.stack([lattice.points()[..., 0] for lattice in self.lattices], 1)
        self.in_fixed = fixed.covers(self.points)

    def _batches(self, count: int) -> list[slice]:
        """Of about one size, and on a CPU as many for each thread."""
        threads, most = (thread_count(), _CPU_BATCH) if self.device.type == "cpu" else (1, 8 * _CPU_BATCH)
        parts = min(count, threads * math.ceil(count / (threads * most)))
        return [slice(count * n // parts, count * (n + 1) // parts) for n in range(parts)]

    @torch.inference_mode()
    def _run(self, canvas: Canvas, mappings: Sequence[PointMapping], chosen: Sequence[int]) -> tuple[Tensor, ...]:
        images = canvas.cut([self.windows[i] for i in chosen], mappings).to(self.device)
        fixed = self.encoding.select(torch.tensor(chosen))
        with self.precision():
            moving = self.network.encode_moving(images, fixed)
        estimates = self.network.hppm(fixed.features, moving.features)
        finest, shape = estimates[0], (self.cells, self.cells)
        levels = functional.adaptive_avg_pool2d(images[:, :1], (finest.flow.shape[2], finest.flow.shape[3]))
        subject = warp(
            (levels > _SUBJECT_LEVEL).float() if self.has_background else torch.ones_like(levels), finest.flow
        )
        return (
            images,
            resize_flow(finest.flow, shape),
            functional.adaptive_avg_pool2d(finest.confidence, shape),
            score_windows(fixed.features, moving.features, estimates, subject),
        )

    def match(self, moving: Canvas, mappings: Sequence[PointMapping], chosen: Sequence[int]) -> Matches:
        """Matches the `chosen` windows, each after its own mapping."""
        parts = side_by_side(lambda part: self._run(moving, mappings[part], chosen[part]), self._batches(len(chosen)))
        images, *found = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
        flow, confidence, scores = (part.numpy() for part in found)
        # The network's rows are a window's second axis.
        steps = np.array([self.lattices[i].voxel_to_world[:3, 1::-1] for i in chosen])
        shifts = (steps @ flow.swapaxes(2, 3).reshape(len(chosen), 2, -1)).swapaxes(0, 1)
        points = self.points[:, list(chosen)]
        shifts = np.nan_to_num(shifts.reshape(points.shape))
        seen = [moving.covers(mapping(points[:, n] + shifts[:, n]), 1) for n, mapping in enumerate(mappings)]
        confidence = np.nan_to_num(confidence[:, 0].swapaxes(1, 2)) * (np.array(seen) & self.in_fixed[list(chosen)])
        return Matches(
            points, shifts, confidence.astype(np.float64), WindowScores(*np.nan_to_num(scores).T), roughness(images)
        )
