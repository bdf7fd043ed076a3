"""Registers two pictures, and gathers evidence on any mapping between them."""

from dataclasses import dataclass, replace

import numpy as np

from monai_hrnet.alignment.flat import FlatImage, change_frames, lay_flat
from monai_hrnet.alignment.tiles import refine_in_tiles
from monai_hrnet.alignment.windows import IDENTITY, WindowMatcher
from monai_hrnet.geometry.fits import about_centre, fit_picture, rotation_about
from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import PROTOCOL_SIZE
from monai_hrnet.intensity.normalise import normalise
from monai_hrnet.io.image import Image
from monai_hrnet.networks.hrnet import HRNet

_SETTLED_PX = 2.0
_MOST_PROBES = 3
_MOST_STRETCH = 1.25
_NUDGE_PX, _NUDGE_TURN = np.array([1.2, -0.9, 0]), rotation_about(np.radians([0, 0, 0.5]))


@dataclass(frozen=True)
class _Answer:
    """Where one pass puts the lattice's points in the moving image, (3, cells, cells), and how far it moved them."""

    targets: np.ndarray
    confidence: np.ndarray
    agreement: float
    likeness: float
    step_px: float


def _centre_of_mass(image: FlatImage) -> np.ndarray:
    thumbnail = image.canvas(image.grid.spacing_mm[:2] * max(image.grid.shape) / 64, False)
    mass = (thumbnail.channels[0] > thumbnail.channels[0].mean()).ravel() + 1e-9
    return thumbnail.grid.points().reshape(3, -1) @ mass / mass.sum()


def _head_window(image: FlatImage, size: int) -> Grid:
    """A square over the whole picture or, where a large one is mostly margin, around the head."""
    extent, centre = image.grid.spacing_mm * image.grid.shape, image.grid.centre
    side = extent[:2].max()
    if max(image.grid.shape) > PROTOCOL_SIZE:
        head = normalise(image.pixels)[0, 0].numpy().T > 0.2
        spans = [np.flatnonzero(head.sum(1 - axis) >= 0.05 * head.sum(1 - axis).max())[[0, -1]] for axis in range(2)]
        wanted = max(
            1.6 * (np.ptp(spans, axis=1) * image.grid.spacing_mm[:2]).max(),
            PROTOCOL_SIZE * image.grid.spacing_mm[:2].min(),
        )
        if wanted < side:
            side, centre = wanted, move_points(image.grid.voxel_to_world, np.r_[np.mean(spans, axis=1), 0])
    axes = image.grid.voxel_to_world[:3, :3] / image.grid.spacing_mm * [side / size, side / size, 1]
    return Grid(
        (size, size, 1), about_centre(axes, centre, np.zeros(3)) @ translation(np.array([1 - size, 1 - size, 0]) / 2)
    )


class PictureAligner:
    """One pass finds the alignment. A second, from a small known nudge of it, refines it and checks it.

    Args:
        is_pet: whether the moving picture is a PET slice on a plain background.
        refine: whether to go on in tiles, up to the pictures' own resolution.
    """

    def __init__(self, network: HRNet, fixed: Image, moving: Image, is_pet: bool, refine: bool = False) -> None:
        self.network, self.is_pet, self.refine = network, is_pet, refine
        self.has_units = not (fixed.is_picture or moving.is_picture)
        self.fixed = lay_flat(fixed, fixed.grid, network.in_channels, False)
        self.moving = self._unscaled = lay_flat(moving, fixed.grid, network.in_channels, is_pet)
        size = network.size
        self.window = _head_window(self.fixed, size) if is_pet else self.fixed.grid.resized((size, size, 1))
        self.pixel = self.window.spacing_mm[:2]
        self.px = self.pixel.max() * size / PROTOCOL_SIZE  # the unit of the evidence
        self.matcher = WindowMatcher(network, self.fixed.canvas(self.pixel, not is_pet), [self.window], size // 2)
        self.lattice, self.points = self.matcher.lattices[0], self.matcher.points[:, 0]
        self._set_scale(np.ones(2))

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

    def _passes(self, starts: list[PointMapping], nudge: np.ndarray = IDENTITY.matrix) -> list[_Answer]:
        nudged = [replace(start, matrix=start.matrix @ nudge) for start in starts]
        matches = self.matcher.match(self.canvas, nudged, [0] * len(starts))
        answers = []
        for n, start in enumerate(starts):
            targets, confidence = nudged[n](self.points + matches.shifts[:, n]), matches.confidence[n]
            step_px = self._distance_px(targets, start(self.points), confidence)
            answers.append(
                _Answer(targets, confidence, float(matches.agreement[n]), float(matches.likeness[n]), step_px)
            )
        return answers

    def _first_passes(self, starts: list[np.ndarray]) -> list[_Answer]:
        return self._passes([PointMapping(start) for start in starts])

    def _first_pass(self) -> _Answer:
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
            tried += [(answer, scale) for answer in self._first_passes(starts)]
        answer, scale = max(tried, key=lambda pair: self._merit(pair[0]))
        self._set_scale(scale)
        return answer

    def _merit(self, answer: _Answer) -> float:
        return answer.agreement + answer.likeness * self.is_pet

    def _by_mass(self) -> np.ndarray:
        return translation(_centre_of_mass(self.moving) - _centre_of_mass(self.fixed))

    def _fit(self, answer: _Answer, transform: str) -> PointMapping:
        return fit_picture(self.points, answer.targets, answer.confidence, self.lattice, transform)

    def _bounded(self, matrix: np.ndarray) -> PointMapping:
        """On a slice with little in it, each pass would otherwise add to the last one's stretch."""
        left, stretches, right = np.linalg.svd(matrix[:3, :3])
        linear, centre = left * stretches.clip(1 / _MOST_STRETCH, _MOST_STRETCH) @ right, self.window.centre
        return PointMapping(about_centre(linear, move_points(matrix, centre) - centre, centre))

    def _probe(self, mapping: PointMapping) -> _Answer:
        return self._passes([mapping], about_centre(_NUDGE_TURN, self.px * _NUDGE_PX, self.window.centre))[0]

    def _settle(self, answer: _Answer) -> _Answer:
        for attempt in range(_MOST_PROBES):
            if attempt:
                # The warp came from too far away to be right, so only its linear part is kept.
                (answer,) = self._passes([self._bounded(self._fit(answer, "hybrid").matrix)])
            answer = self._probe(self._fit(answer, "hybrid"))
            if answer.step_px < _SETTLED_PX:
                break
        return answer

    def _evidence(self, mapping: PointMapping, answer: _Answer) -> dict[str, float]:
        claimed, linear = mapping(self.points), move_points(self._fit(answer, "hybrid").matrix, self.points)
        warp_px = self._distance_px(answer.targets, linear, answer.confidence)
        # Enough warping makes any two pictures agree a little.
        net_agreement = answer.agreement - 0.035 * warp_px - 0.065 * answer.step_px
        return {
            "recovery_px": max(answer.step_px, self._distance_px(answer.targets, claimed, answer.confidence)),
            "agreement": answer.agreement,
            "net_agreement": net_agreement,
            **({"likeness": answer.likeness + 0.25 * net_agreement} if self.is_pet else {}),
            "stretch": mapping.stretch(),
            "overlap": float(self.moving.grid.contains(claimed)[self.matcher.in_fixed[0]].mean()),
            "folding": mapping.folding(),
        }

    def _finish(self, answer: _Answer, transform: str, refine: bool) -> tuple[PointMapping, dict[str, float]]:
        mapping = self._fit(answer, transform)
        if refine:
            mapping = refine_in_tiles(
                self.network, self.fixed, self.moving, mapping, float(self.pixel.max()), transform
            )
        return change_frames(mapping, self.fixed.to_world, self.moving.to_world), self._evidence(mapping, answer)

    def single_pass(self, transform: str) -> PointMapping:
        """The network's first answer, as in the paper."""
        return self._finish(self._first_pass(), transform, refine=False)[0]

    def register(self, transform: str) -> tuple[PointMapping, dict[str, float]]:
        return self._finish(self._settle(self._first_pass()), transform, self.refine)

    def search(self, transform: str) -> tuple[PointMapping, dict[str, float]]:
        """Starts again from several turns, for when `register` has failed."""
        start = self._by_mass() if self.is_pet else self._centred()
        turns = [rotation_about(np.radians([0, 0, angle])) for angle in (0, -18, 18, -36, 36)]
        answers = self._first_passes([start @ about_centre(turn, np.zeros(3), self.window.centre) for turn in turns])
        return self._finish(self._settle(max(answers, key=self._merit)), transform, self.refine)

    def fixed_is_smoother(self, mapping: PointMapping) -> bool:
        return self.matcher.is_smoother_than(self.canvas, self._flat(PointMapping(mapping.matrix)))

    def _flat(self, mapping: PointMapping) -> PointMapping:
        return change_frames(mapping, np.linalg.inv(self.fixed.to_world), np.linalg.inv(self.moving.to_world))

    def examine(self, mapping: PointMapping) -> dict[str, float]:
        """Evidence on a mapping from anywhere."""
        flat = self._flat(mapping)
        return self._evidence(flat, self._probe(flat))
