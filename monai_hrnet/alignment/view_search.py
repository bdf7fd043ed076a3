"""Finds where one photograph lies in another, at any scale and position, by correlating the network's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monai_hrnet.alignment.flat import FlatImage
from monai_hrnet.alignment.windows import IDENTITY, Canvas, WindowMatcher
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.flows import unit_length
from monai_hrnet.geometry.grid import Grid, translation, upright_grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.threads import side_by_side

_ZOOMS = np.geomspace(1, 2.5, 9)  # an eighth apart
_TURNS = np.radians(np.arange(0, 360, 15))
_CELL_PX = 16  # sides are multiples of the network's coarsest stride
_LONGEST = 3.0  # of the usual side; a panorama is searched more coarsely
_SCALE = -2  # the finest whose features are trained to be matched from afar
_LEAST_OVERLAP = 0.45
_SHADING_CELLS = 7  # every road has sky above it, so only what is finer than this counts


@dataclass(frozen=True)
class _Features:
    """(n, channels, rows, columns) unit vectors, 0 outside the picture, and the matrices from cells to the plane."""

    values: Tensor
    inside: Tensor
    matrices: list[np.ndarray]


def _side(image: FlatImage) -> float:
    return float(np.sqrt(np.prod(image.grid.spacing_mm[:2] * image.grid.shape[:2])))


def _detail(features: Tensor, inside: Tensor) -> Tensor:
    values = unit_length(features) * inside
    shading, support = (functional.avg_pool2d(x, _SHADING_CELLS, 1, _SHADING_CELLS // 2) for x in (values, inside))
    return unit_length(values - shading / support.clamp_min(1e-6)) * inside


@torch.inference_mode()
def view_match(matcher: WindowMatcher, moving: Canvas, matrix: np.ndarray) -> float:
    """The search's score for one matrix, which no warp can flatter. It is about 1 for a picture and its copy."""
    mapping, (window,) = PointMapping(matrix), matcher.windows
    encoded = matcher.network.encode_moving(moving.cut([window], [mapping]).to(matcher.device), matcher.encoding)
    pair = [encoding.features[_SCALE].cpu() for encoding in (matcher.encoding, encoded)]
    points = window.resized((pair[0].shape[3], pair[0].shape[2], 1)).points()
    inside = torch.from_numpy(moving.covers(mapping(points)).T[None]).float()
    first, second = (_detail(features, inside) for features in pair)
    return float((first * second).sum() / (inside.sum().clamp_min(1) * inside.numel()).sqrt())


class ViewSearch:
    """The picture with the narrower view is always seen at the network's own size, and the other that much larger."""

    def __init__(self, network: HRNet, fixed: FlatImage, moving: FlatImage, any_turn: bool) -> None:
        self.network, self.images = network, (fixed, moving)
        self.turns = _TURNS if any_turn else np.zeros(1)
        self.device = next(network.parameters()).device
        with torch.inference_mode():
            self.bases = network.encode_fixed(self._cut(0, 1.0, [0.0])[0]).bases

    def _cut(self, role: int, zoom: float, turns: Sequence[float] | np.ndarray) -> tuple[Tensor, list[Grid]]:
        image = self.images[role]
        extent, pixel = image.grid.spacing_mm[:2] * image.grid.shape[:2], _side(image) / (zoom * self.network.size)
        pixel = max(pixel, extent.max() / (_LONGEST * zoom * self.network.size))
        sides = np.maximum(np.round(extent / pixel / _CELL_PX), 2).astype(int) * _CELL_PX
        shape = (int(sides.max()),) * 2 if len(turns) > 1 else tuple(map(int, sides))
        centre = image.grid.centre
        upright = upright_grid(centre, (*shape, 1), np.array([pixel, pixel, 1])).voxel_to_world
        poses = [about_centre(rotation_about(np.array([0, 0, turn])), np.zeros(3), centre) for turn in turns]
        windows = [Grid((*shape, 1), pose @ upright) for pose in poses]
        return image.canvas(pixel, extend=True).cut(windows, [IDENTITY] * len(turns)).to(self.device), windows

    @torch.inference_mode()
    def _features(self, role: int, zoom: float, turns: Sequence[float] | np.ndarray) -> _Features:
        pictures, windows = self._cut(role, zoom, turns)
        values = self.network.encode(pictures, role, self.bases).features[_SCALE].cpu()
        lattices = [window.resized((values.shape[3], values.shape[2], 1)) for window in windows]
        inside = torch.from_numpy(
            np.array([self.images[role].grid.contains(one.points()).T for one in lattices])
        ).float()
        return _Features(_detail(values, inside), inside, [lattice.voxel_to_world for lattice in lattices])

    @staticmethod
    @torch.inference_mode()
    def _placements(wide: _Features, narrow: _Features) -> list[tuple[float, np.ndarray]]:
        """For each turn of the narrow picture, its best place's score and the matrix to the wide one."""
        margins = narrow.values.shape[2] // 2, narrow.values.shape[3] // 2
        sums = functional.conv2d(wide.values, narrow.values, padding=margins)[0]
        counts = functional.conv2d(wide.inside, narrow.inside, padding=margins)[0]
        enough = counts >= _LEAST_OVERLAP * counts.amax((1, 2), keepdim=True)
        # By chance a sum grows as the root of its count.
        scores = (sums / counts.clamp_min(1).sqrt()).masked_fill(~enough, -torch.inf).numpy()
        placements = []
        for own, matrix in zip(scores, narrow.matrices, strict=True):
            row, column = np.unravel_index(own.argmax(), own.shape)
            shift = translation(np.array([column - margins[1], row - margins[0], 0]))
            placements.append((float(own.max()), wide.matrices[0] @ shift @ np.linalg.inv(matrix)))
        return placements

    def starts(self, count: int) -> list[np.ndarray]:
        """The best matrices from the fixed plane to the moving one, best first."""
        narrow = side_by_side(lambda role: self._features(role, 1.0, self.turns), (0, 1))

        def place(job: tuple[int, float]) -> list[tuple[float, np.ndarray]]:
            role, zoom = job
            found = self._placements(self._features(role, zoom, [0.0]), narrow[1 - role])
            return [(score, matrix if role else np.linalg.inv(matrix)) for score, matrix in found]

        jobs = [(role, zoom) for zoom in _ZOOMS[::-1] for role in (0, 1) if role or zoom > 1]
        placements = sorted((one for found in side_by_side(place, jobs) for one in found), key=lambda one: -one[0])
        return [matrix for _, matrix in placements[:count]]
