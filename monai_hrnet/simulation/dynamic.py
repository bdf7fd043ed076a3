"""A dynamic PET of a head that drifts and jumps, with noise from its counts and from decay."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.geometry.filters import FWHM_PER_SIGMA, blur, shrink
from monai_hrnet.geometry.grid import Grid, move_points, upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.misalignment import draw_rigid_motion, rigid_matrix
from monai_hrnet.io.image import Image
from monai_hrnet.simulation.cases import ACTIVITY_GRID, brain_of
from monai_hrnet.simulation.fields import smooth_noise, white_noise
from monai_hrnet.simulation.head import Head
from monai_hrnet.simulation.kinetics import TISSUE_CLASSES, TRACERS, frame_means

DURATIONS_S = (30,) * 4 + (60,) * 4 + (180,) * 4 + (300,) * 14  # 88 minutes
_SHAPE, _SPACING_MM = (128, 128, 80), np.array([2.0, 2.0, 2.2])
_FWHM_MM = 5.0
_NOISE = 0.22  # in the brain's voxels, as a share of its mean, in five minutes at half an hour
_NECK_MM = np.array([0.0, -20.0, -70.0])  # a head turns about its neck


@dataclass(frozen=True)
class DynamicCase:
    """`truths` has, for each frame, the matrix from the head's points to that frame's. `brain` is (3, n) of them."""

    pet: Image
    truths: list[np.ndarray]
    brain: np.ndarray

    def motion_error_mm(self, matrices: list[np.ndarray]) -> float:
        """The mean over the frames after the second minute, with both motions taken relative to the middle frame."""
        middle = len(matrices) // 2
        points = move_points(self.truths[middle], self.brain)
        gaps = [
            found @ np.linalg.inv(matrices[middle]) - true @ np.linalg.inv(self.truths[middle])
            for found, true, start_s in zip(matrices, self.truths, self.pet.timing.starts_s or (), strict=True)
            if start_s >= 120
        ]
        return float(np.mean([np.linalg.norm(move_points(gap, points), axis=0).mean() for gap in gaps]))


def _about_neck(motion: np.ndarray) -> np.ndarray:
    return rigid_matrix(motion[0], motion[1], _NECK_MM)


def _draw_motion(random: np.random.RandomState, size_mm: float, brain: np.ndarray) -> np.ndarray:
    """Angles and shifts that move the brain by `size_mm` on average."""
    motion = random.standard_normal((2, 3))
    return motion * size_mm / np.linalg.norm(move_points(_about_neck(motion), brain) - brain, axis=0).mean()


def _patterns(
    head: Head, tracer: str, edges_s: np.ndarray, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Images and their curves, whose products sum to the activity. Flow and binding vary over the head."""
    flow, binding = (smooth_noise(random, ACTIVITY_GRID.shape, scale) for scale in (15, 20))
    flow, binding = np.exp(0.12 * flow), (0.5 + 0.25 * binding).clip(0, 1)
    images, curves = [], []
    for kind, tissues in TISSUE_CLASSES.items():
        share = shrink(np.isin(np.arange(256), tissues)[head.tissue]) * flow
        for factor, part in ((0.6, 1 - binding), (1.4, binding)):
            images.append(blur(share * part, 0.6 * _FWHM_MM / FWHM_PER_SIGMA / 2))
            curves.append(frame_means(tracer, kind, edges_s, factor))
    return np.array(images), np.array(curves, np.float32).T


def dynamic_case(
    head: Head,
    seed: int,
    tracer: str = "raclopride",
    drift_mm: float = 3.0,
    jump_mm: float = 6.0,
    noise: float = 1.0,
    durations_s: tuple[int, ...] = DURATIONS_S,
) -> DynamicCase:
    """One seed gives the same head, pose and curves whatever the motion. `noise` is relative to an ordinary scan's."""
    random, brain, edges_s = np.random.RandomState([seed, 3]), brain_of(head), np.r_[0, np.cumsum(durations_s)]
    middles_s, pose = (edges_s[1:] + edges_s[:-1]) / 2, draw_rigid_motion(random, "usual", np.zeros(3))
    drift, jump = _draw_motion(random, drift_mm, brain), _draw_motion(random, jump_mm, brain)
    jump_s = random.uniform(0.25, 0.75) * edges_s[-1]
    truths = [pose @ _about_neck(drift * time / edges_s[-1] + jump * (time > jump_s)) for time in middles_s]
    images, curves = _patterns(head, tracer, edges_s, random)
    grid: Grid = upright_grid(move_points(pose, np.array([0.0, 0.0, -5.0])), _SHAPE, _SPACING_MM)
    sigma = 0.8 * _FWHM_MM / FWHM_PER_SIGMA / _SPACING_MM
    level = np.mean([frame_means(tracer, kind, np.array([1650, 1950]))[0] for kind in ("cortex", "white")])
    strength = noise * _NOISE * np.sqrt(level) / blur(white_noise(random, (40, 40, 40)), sigma).std()
    frames = []
    for curve, truth, time_s, duration_s in zip(curves, truths, middles_s, durations_s, strict=True):
        activity = np.tensordot(curve, images, 1)
        activity = Resampler(PointMapping(np.linalg.inv(truth)), ACTIVITY_GRID, grid)(activity)[0]
        counts = duration_s / 300 * 0.5 ** ((time_s / 60 - 30) / TRACERS[tracer].half_life_min)
        deviation = np.sqrt(activity.clip(0) + 0.1 * activity.mean()) * np.float32(strength / np.sqrt(counts))
        frames.append(blur(activity + deviation * white_noise(random, _SHAPE[::-1]).T, sigma).clip(0))
    sidecar = {"FrameTimesStart": edges_s[:-1].tolist(), "FrameDuration": list(durations_s), "InjectionStart": 0}
    return DynamicCase(Image.from_frames("the simulated PET", grid, frames, sidecar=sidecar), truths, brain)
