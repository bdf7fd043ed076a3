"""Estimates the head's pose in each frame, and makes the corrected mean."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.alignment.frames.joint import Likelihood, likelihood
from monai_hrnet.alignment.frames.series import Series, motion_matrix, motion_of, prepare_series
from monai_hrnet.alignment.frames.tracking import track
from monai_hrnet.alignment.frames.trajectory import smooth_path
from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.io.image import Image, finite

_ROUNDS, _CONVERGED_MM = 6, 0.04
_EMPTY = 0.02  # of the fullest frame's level
_MOST_DOUBT_MM = 1.2  # a frame that alone says less than this about its pose is not measured
_STILL_MM, _STILL_DEVIATIONS = 0.2, 2.0
_MISFIT = 2.5  # times the usual misfit for a frame's noise
_LEAST_EXPLAINED = 0.35
_MOST_UNMEASURED = 0.25  # of the time in which there is uptake
_LEAST_LOST = 0.02  # of that time; the first seconds show blood alone, and are like no other frame


@dataclass(frozen=True)
class HeadMotion:
    """`matrices` take points of the head in its usual pose to each frame's. `doubt` says what wasn't resolved."""

    matrices: list[np.ndarray]
    measured: np.ndarray
    doubt: str = ""

    @property
    def moved(self) -> bool:
        return any(not np.array_equal(matrix, np.eye(4)) for matrix in self.matrices)


def _own_doubt_mm(found: Likelihood) -> np.ndarray:
    """Each frame's error if the others' poses were known."""
    count = len(found.misfit)
    blocks = np.einsum("titj->tij", found.information.reshape(count, 6, count, 6))
    return np.sqrt(np.trace(np.linalg.inv(blocks + 1e-6 * np.eye(6)), axis1=1, axis2=2))


def _refine(
    series: Series, frames: list[int], matrices: list[np.ndarray], minutes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Likelihood]:
    """The frames' motions, their deviations in mm, and the likelihood that the last step was taken on."""
    band = series.fine
    path = np.array([motion_of(matrix, band.centre) for matrix in matrices])
    for _ in range(_ROUNDS):
        found = likelihood(band, frames, [motion_matrix(motion, band.centre) for motion in path])
        middle = path.mean(0)
        better, covariance = smooth_path(
            found.information, found.information @ (path - middle).ravel() + found.pull, minutes
        )
        step_mm, path = np.linalg.norm(better + middle - path, axis=1).mean(), better + middle
        if step_mm < _CONVERGED_MM:
            break
    return path, np.sqrt(np.diag(covariance).reshape(-1, 6).sum(1)), found


def _listed(frames: np.ndarray) -> str:
    return ", ".join(str(number + 1) for number in frames[:8]) + " and more" * (len(frames) > 8)


def estimate_motion(pet: Image) -> HeadMotion:
    series, count = prepare_series(pet, prepare_head(pet, is_pet=True).centre), pet.frame_count
    durations = pet.durations_s
    starts = np.array(pet.timing.starts_s or np.cumsum(durations) - durations)
    minutes = (starts + durations / 2) / 60 if pet.timing.durations_s else np.arange(count, dtype=float)
    has_uptake = series.levels > _EMPTY * series.levels.max()
    shares = durations * has_uptake / max((durations * has_uptake).sum(), 1e-9)
    frames = np.flatnonzero(has_uptake)
    if len(frames) < 2:
        return HeadMotion([np.eye(4)] * count, has_uptake)

    clearest = int(np.argmax(has_uptake * series.levels**2 / (series.grain + 1e-30) * np.sqrt(durations)))
    rough = track(series.coarse, clearest)
    first = likelihood(series.fine, frames.tolist(), [rough[n] for n in frames])
    frames = frames[_own_doubt_mm(first) < 3 * _MOST_DOUBT_MM]
    if len(frames) < 2:
        return HeadMotion(
            [np.eye(4)] * count, np.zeros(count, bool), "The frames are too noisy for the head's motion to be measured."
        )
    path, deviations_mm, found = _refine(series, frames.tolist(), [rough[n] for n in frames], minutes[frames])

    misfits = found.misfit / (series.grain[frames] + 1e-30)
    is_lost = (misfits > _MISFIT * np.percentile(misfits, 25)) & (found.explained < _LEAST_EXPLAINED)
    is_measured = (_own_doubt_mm(found) < _MOST_DOUBT_MM) & ~is_lost
    measured, lost = np.isin(np.arange(count), frames[is_measured]), frames[is_lost & (shares[frames] > _LEAST_LOST)]
    doubt = ""
    if len(lost):
        doubt = f"Frame {_listed(lost)} can't be aligned with the others, so the head's motion is not resolved."
    elif shares[~measured].sum() > _MOST_UNMEASURED:
        doubt = (
            f"The frames of {shares[~measured].sum():.0%} of the scan are too noisy for their motion to be measured."
        )
    if not measured.any():
        return HeadMotion([np.eye(4)] * count, measured, doubt)

    path, deviations_mm, frames = path[is_measured], deviations_mm[is_measured], frames[is_measured]
    usual = int((np.linalg.norm(path[:, None] - path, axis=2) @ shares[frames]).argmin())
    offsets_mm = np.linalg.norm(path - path[usual], axis=1)
    if (offsets_mm < _STILL_MM + _STILL_DEVIATIONS * deviations_mm).all():
        return HeadMotion([np.eye(4)] * count, measured, doubt)
    poses = [motion_matrix(motion, series.fine.centre) for motion in path]
    matrices = [np.eye(4) if n == usual else pose @ np.linalg.inv(poses[usual]) for n, pose in enumerate(poses)]
    nearest = np.abs(minutes[:, None] - minutes[frames]).argmin(1)
    return HeadMotion([matrices[n] for n in nearest], measured, doubt)


def corrected_mean(pet: Image, motion: HeadMotion) -> Image:
    """The duration-weighted mean in the head's usual pose, on the PET's own grid."""
    if not motion.moved:
        return pet
    total, weight = np.zeros(pet.grid.shape, np.float32, order="F"), np.zeros(pet.grid.shape, np.float32, order="F")
    for frame, matrix, duration in zip(pet.frames(), motion.matrices, pet.durations_s.astype(np.float32), strict=True):
        values, inside = Resampler(PointMapping(matrix), pet.grid, pet.grid)(finite(frame), has_data=pet.has_data)
        total += duration * values
        weight += duration * inside
    mean = np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0.5 * weight.max())
    return Image.from_frames(pet.name, pet.grid, [mean])
