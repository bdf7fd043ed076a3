"""Head motion between the frames of a dynamic PET."""

from itertools import combinations
from typing import Any

from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.volume_aligner import VolumeAligner
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.io.image import Image, finite

_ENOUGH_COUNTS = 0.05  # of the fullest frame's
_ENOUGH_AGREEMENT = 0.6  # of the clearest frame's


def frame_motion(aligner: VolumeAligner, pet: Image, mapping: PointMapping) -> tuple[float, list[dict[str, Any]]]:
    """The greatest distance between two frames that can be measured, and each frame's distance from `mapping`.

    Each frame is aligned with the MRI, not with another frame, because uptake changes its pattern over time.
    """
    counts, found = [], {}
    for number, (frame, duration) in enumerate(zip(pet.frames(), pet.durations_s, strict=True)):
        frame = finite(frame)
        counts.append(float(frame.clip(0).sum(dtype=float)) * duration)
        if counts[-1] >= _ENOUGH_COUNTS * max(counts) and frame.max() > frame.min():
            scan = prepare_head(frame, pet.grid, is_pet=True)
            found[number] = aligner.settle(scan, mapping, aligner.few, within_mm=0.8, rounds=6)
    found = {number: result for number, result in found.items() if counts[number] >= _ENOUGH_COUNTS * max(counts)}
    clearest = max((last.agreement for _, last in found.values()), default=0)
    matrices = {
        number: own.matrix for number, (own, last) in found.items() if last.agreement >= _ENOUGH_AGREEMENT * clearest
    }
    frames = [
        {
            "frame": n + 1,
            "offset_mm": round(aligner.distance_mm(matrices[n], mapping.matrix), 2) if n in matrices else None,
        }
        for n in range(pet.frame_count)
    ]
    return max((aligner.distance_mm(*pair) for pair in combinations(matrices.values(), 2)), default=0.0), frames
