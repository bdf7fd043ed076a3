"""Passes of the network over two pictures, and the evidence that they leave."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from monai_hrnet.alignment.flat import FlatImage, change_frames, lay_flat
from monai_hrnet.alignment.level_match import level_match
from monai_hrnet.alignment.picture_windows import head_window, shared_window
from monai_hrnet.alignment.tiles import refine_in_tiles
from monai_hrnet.alignment.view_search import ViewSearch, view_match
from monai_hrnet.alignment.windows import IDENTITY, WindowMatcher
from monai_hrnet.geometry.fits import about_centre, fit_picture, rotation_about
from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE
from monai_hrnet.intensity.normalise import normalise
from monai_hrnet.intensity.pictures import is_coloured
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet

_CONVERGED_PX = 2.0
_MOST_RESTARTS = 2
_VIEWS = 2
_MOST_STRETCH = 1.25
_NUDGE_PX, _NUDGE_TURN = np.array([1.2, -0.9, 0]), rotation_about(np.radians([0, 0, 0.5]))
_TURNS_DEG = (0, -18, 18, -36, 36)
_BACKGROUND_LEVEL, _LEAST_BACKGROUND = 0.12, 0.45  # a head's slice is this dark on at least this much of its rim
_PLAIN_LEVEL, _LEAST_PLAIN_RIM = 0.04, 0.8


@dataclass(frozen=True)
class Pass:
    """Where one pass puts the lattice's points in the moving image, (3, cells, cells), and how far it moved them."""

    targets: np.ndarray
    confidence: np.ndarray
    scores: dict[str, float]
    step_px: float


def _centre_of_mass(image: FlatImage) -> np.ndarray:
    thumbnail = image.canvas(image.grid.spacing_mm[:2] * max(image.grid.shape) / 64, False)
    mass = (thumbnail.channels[0] > thumbnail.channels[0].mean()).ravel() + 1e-9
    return thumbnail.grid.points().reshape(3, -1) @ mass / mass.sum()


class PictureAligner:
    """One pass finds the alignment. A second, from a small known nudge of it, refines it and checks it.

    `is_pet` says that the moving picture is a PET slice on a plain background.
    """

    def __init__(self, network: HRNet, fixed: Image, moving: Image, is_pet: bool) -> None:
        self.network, self.is_pet = network, is_pet
        self.is_fixed_coloured = fixed.is_picture and is_coloured(fixed.planes())
        self.has_units = not (fixed.is_picture or moving.is_picture)
        self.fixed = lay_flat(fixed, fixed.grid, network.in_channels, False)
        self.moving = self._unscaled = lay_flat(moving, fixed.grid, network.in_channels, is_pet)
        size = network.size
        self._look_through(head_window(self.fixed, size) if is_pet else self.fixed.grid.resized((size, size, 1)))
        self._set_scale(np.ones(2))

    def _look_through(self, window: Grid) -> None:
        self.window, self.pixel, size = window, window.spacing_mm[:2], self.network.size
        self.px = self.pixel.max() * size / PROTOCOL_SIZE  # the unit of the evidence
        self.matcher = WindowMatcher(self.network, self.fixed.canvas(self.pixel, not self.is_pet), [window], size // 2)
        self.lattice, self.points = self.matcher.lattices[0], self.matcher.points[:, 0]

    def around(self, start: PointMapping) -> PictureAligner:
        """An aligner for the part that two photographs share, and at their scale, if `start` is about right."""
        matrix = np.linalg.inv(self._unscaled.to_world) @ start.matrix @ self.fixed.to_world
        other = copy(self)
        other._look_through(shared_window(self.fixed.grid, self._unscaled.grid, matrix, self.network.size))
        other._set_scale(1 / np.linalg.norm(matrix[:2, :2], axis=1))
        return other

    def other_views(self, any_turn: bool) -> list[PointMapping]:
        """Starts for photographs from cameras whose fields of view differ."""
        found = ViewSearch(self.network, self.fixed, self._unscaled, any_turn).starts(_VIEWS)
        return [change_frames(PointMapping(one), self.fixed.to_world, self._unscaled.to_world) for one in found]

    def _set_scale(self, scale: np.ndarray) -> None:
        """Takes the moving picture's pixels to be `scale` times as large as it says."""
        stretch, grid = np.diag([*scale, 1, 1]), self._unscaled.grid
        to_world = self._unscaled.to_world @ np.linalg.inv(stretch)
        self.moving = replace(
            self._unscaled, grid=Grid(grid.shape, stretch @ grid.voxel_to_world, 2), to_world=to_world
        )
        self.canvas = self.moving.canvas(self.pixel, not self.is_pet)

    def _centred(self) -> np.ndarray:
        return translation(self.moving.grid.centre - self.fixed.grid.centre)

    def _distance_px(self, first: np.ndarray, second: np.ndarray, confidence: np.ndarray) -> float:
        weights = np.sqrt(confidence) + 1e-12
        return float((np.linalg.norm(first - second, axis=0) * weights).sum() / weights.sum() / self.px)

    def _passes(self, starts: list[PointMapping], nudge: np.ndarray = IDENTITY.matrix) -> list[Pass]:
        nudged = [replace(start, matrix=start.matrix @ nudge) for start in starts]
        matches = self.matcher.match(self.canvas, nudged, [0] * len(starts))
        passes, roughness = [], {"fixed_roughness": self.matcher.roughness, "moving_roughness": matches.roughness}
        for n, start in enumerate(starts):
            targets, confidence = nudged[n](self.points + matches.shifts[:, n]), matches.confidence[n]
            step_px = self._distance_px(targets, start(self.points), confidence)
            passes.append(Pass(targets, confidence, matches.scores.mean(np.eye(len(starts))[n]) | roughness, step_px))
        return passes

    def _first_passes(self, starts: list[np.ndarray]) -> list[Pass]:
        return self._passes([PointMapping(start) for start in starts])

    def first_pass(self) -> Pass:
        """Pictures of two sizes may be resized or cropped copies, so it tries each reading."""
        fixed, moving = (image.grid.spacing_mm[:2] * image.grid.shape[:2] for image in (self.fixed, self._unscaled))
        ratio = fixed / moving
        if np.allclose(ratio, 1):
            return self._first_passes([self._centred()])[0]
        tried = []
        scales = (
            [np.ones(2)] if self.has_units else [np.ones(2), ratio, np.full(2, ratio.min()), np.full(2, ratio.max())]
        )
        for scale in np.unique(np.round(scales, 9), axis=0):
            self._set_scale(scale)
            starts = [
                self._centred(),
                translation(self.moving.grid.corners().min(1) - self.fixed.grid.corners().min(1)),
            ]
            starts += [self._by_mass()] * self.is_pet
            tried += [(self.merit(found), found, scale) for found in self._first_passes(starts)]
        _, found, scale = max(tried, key=lambda one: one[0])
        self._set_scale(scale)
        return found

    def merit(self, found: Pass) -> float:
        if self.is_pet:
            return found.scores["agreement"] + found.scores["likeness"]
        return view_match(self.matcher, self.canvas, self._fit(found, "hybrid").matrix)

    def _by_mass(self) -> np.ndarray:
        return translation(_centre_of_mass(self.moving) - _centre_of_mass(self.fixed))

    def _fit(self, found: Pass, transform: str) -> PointMapping:
        return fit_picture(self.points, found.targets, found.confidence, self.lattice, transform)

    def _bounded(self, matrix: np.ndarray) -> PointMapping:
        """On a slice with little in it, each pass would otherwise add to the last one's stretch."""
        left, stretches, right = np.linalg.svd(matrix[:3, :3])
        linear, centre = left * stretches.clip(1 / _MOST_STRETCH, _MOST_STRETCH) @ right, self.window.centre
        return PointMapping(about_centre(linear, move_points(matrix, centre) - centre, centre))

    def _check(self, found: Pass) -> Pass:
        nudge = about_centre(_NUDGE_TURN, self.px * _NUDGE_PX, self.window.centre)
        return self._passes([self._fit(found, "hybrid")], nudge)[0]

    def iterate(self, found: Pass) -> Pass:
        found = self._check(found)
        for _ in range(_MOST_RESTARTS):
            if found.step_px < _CONVERGED_PX:
                break
            # The warp came from too far away to be right, so only its linear part is kept.
            found = self._check(self._passes([self._bounded(self._fit(found, "hybrid").matrix)])[0])
        return found

    def pass_from(self, start: PointMapping) -> Pass:
        return self._passes([self._flat(start)])[0]

    def turned_pass(self) -> Pass:
        """The best of several turns, for when the plain start has failed."""
        start = self._by_mass()
        turns = [rotation_about(np.radians([0, 0, angle])) for angle in _TURNS_DEG]
        passes = self._first_passes([start @ about_centre(turn, np.zeros(3), self.window.centre) for turn in turns])
        return max(passes, key=self.merit)

    def evidence(self, found: Pass) -> dict[str, float]:
        fitted = self._fit(found, "hybrid")
        if self.is_pet:
            pictures = self.matcher.images, self.canvas.cut([self.window], [fitted])
            match = level_match(*(picture[0, 0].cpu().numpy() for picture in pictures))
        else:
            match = self.merit(found)
        return {
            **found.scores,
            "direct_match": match,
            "step_px": found.step_px,
            "warp_px": self._distance_px(found.targets, move_points(fitted.matrix, self.points), found.confidence),
            "stretch": fitted.stretch(),
            "folding": fitted.folding(),
            "overlap": float(self.moving.grid.contains(found.targets)[self.matcher.in_fixed[0]].mean()),
        }

    def mapping(self, found: Pass, transform: str, in_tiles: bool = False) -> PointMapping:
        """Between the pictures' own points. `in_tiles` refines it up to their own resolution."""
        flat = self._fit(found, transform)
        if in_tiles:
            flat = refine_in_tiles(self.network, self.fixed, self.moving, self.window, flat, transform)
        return change_frames(flat, self.fixed.to_world, self.moving.to_world)

    def _flat(self, mapping: PointMapping) -> PointMapping:
        return change_frames(mapping, np.linalg.inv(self.fixed.to_world), np.linalg.inv(self.moving.to_world))

    def departure_px(self, found: Pass, mapping: PointMapping) -> float:
        return self._distance_px(found.targets, self._flat(mapping)(self.points), found.confidence)

    def shows_no_background(self) -> bool:
        """Whether the fixed picture fills its frame, as a photograph does and a slice of a head doesn't."""
        levels = normalise(self.fixed.pixels[..., ::2, ::2])[0, 0].numpy()
        rim = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]])
        if self.is_fixed_coloured:  # no MRI is, and a photograph's shadows must not pass for a background
            return bool(np.mean(rim < _PLAIN_LEVEL) < _LEAST_PLAIN_RIM)
        return bool(
            max((rim < _BACKGROUND_LEVEL).mean(), (levels < _BACKGROUND_LEVEL).mean() + 0.25) < _LEAST_BACKGROUND
        )
