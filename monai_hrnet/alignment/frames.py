"""Head motion between the frames of a dynamic PET."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.quality import Quality
from monai_hrnet.alignment.volume_aligner import VolumeAligner
from monai_hrnet.io.image import Image, finite

_MOST_MOTION_MM = 3.0
_ENOUGH_COUNTS = 0.05  # of the fullest frame's
_ENOUGH_AGREEMENT = 0.6  # of the clearest frame's


def frame_motion(aligner: VolumeAligner, pet: Image, matrix: np.ndarray, quality: Quality) -> Quality:
    """`quality`, with each frame's distance from `matrix` and the greatest distance between two frames.

    Each frame is aligned with the MRI, not with another frame, because uptake changes its pattern over time.
    """
    counts, found = [], {}
    for number, (frame, duration) in enumerate(zip(pet.frames(), pet.durations_s, strict=True)):
        frame = finite(frame)
        counts.append(float(frame.clip(0).sum(dtype=float)) * duration)
        if counts[-1] >= _ENOUGH_COUNTS * max(counts) and frame.max() > frame.min():
            scan = prepare_head(frame, pet.grid, is_pet=True)
            found[number] = aligner.iterate(scan, matrix, aligner.few, within_mm=0.8, rounds=6)
    found = {number: result for number, result in found.items() if counts[number] >= _ENOUGH_COUNTS * max(counts)}
    clearest = max((last.scores["agreement"] for last in found.values()), default=0)
    matrices = {n: last.matrix for n, last in found.items() if last.scores["agreement"] >= _ENOUGH_AGREEMENT * clearest}
    frames = [
        {
            "frame": n + 1,
            "offset_mm": round(aligner.distance_mm(matrices[n], matrix), 2) if n in matrices else None,
        }
        for n in range(pet.frame_count)
    ]
    motion_mm = max((aligner.distance_mm(*pair) for pair in combinations(matrices.values(), 2)), default=0.0)
    quality = replace(quality, frames=frames, figures=quality.figures | {"frame_motion_mm": round(motion_mm, 4)})
    if motion_mm > _MOST_MOTION_MM:
        return quality.with_reason(f"The head moves {motion_mm:.1f} mm between frames; correct the motion first.")
    return quality
