"""The head's motion in the reader's terms."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from monai_hrnet.alignment.frames.motion import HeadMotion
from monai_hrnet.alignment.quality import FrameMotion, Quality
from monai_hrnet.geometry.grid import move_points

_HEAD_RADIUS_MM = 50  # as Power's framewise displacement has it
_MOST_UNCORRECTED_MM = 3.0


def with_motion(quality: Quality, motion: HeadMotion, brain: np.ndarray, corrected: bool) -> Quality:
    """`brain` is (3, n) of the PET's points in the head's usual pose."""
    centre, frames = brain.mean(1), []
    previous: np.ndarray | None = None
    for number, (matrix, measured) in enumerate(zip(motion.matrices, motion.measured, strict=True), 1):
        pose = np.r_[move_points(matrix, centre) - centre, Rotation.from_matrix(matrix[:3, :3]).as_euler("xyz")]
        change = (
            None if previous is None else round(float(np.abs(pose - previous) @ np.repeat([1, _HEAD_RADIUS_MM], 3)), 4)
        )
        offset_mm = round(float(np.linalg.norm(move_points(matrix, brain) - brain, axis=0).mean()), 2)
        frames.append(FrameMotion(number, offset_mm if measured else None, *(pose.round(6) + 0).tolist(), change))  # type: ignore[call-arg]
        previous = pose
    places = np.array([move_points(matrix, brain[:, :: max(1, brain.shape[1] // 100)]) for matrix in motion.matrices])
    motion_mm = max(float(np.linalg.norm(places - place, axis=1).mean(1).max()) for place in places)
    quality = replace(quality, frames=frames, figures=quality.figures | {"frame_motion_mm": round(motion_mm, 4)})
    if skipped := int((~motion.measured).sum()):
        quality = quality.with_notes(
            [f"{skipped} of {len(frames)} frames could not be measured, and take a neighbour's pose."]
        )
    if motion.doubt:
        return quality.with_reason(motion.doubt)
    if corrected:
        return quality.with_notes(
            [f"The head moved by up to {motion_mm:.1f} mm between frames, which was corrected."] * motion.moved
        )
    if motion_mm > _MOST_UNCORRECTED_MM:
        return quality.with_reason(f"The head moves {motion_mm:.1f} mm between frames, and motion correction is off.")
    return quality
