"""Whether a label map was made from an MRI, judged by how its borders follow the MRI's edges."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.resample import read_points
from monai_hrnet.io.image import Image, finite

_BORDER_POINTS = 12000
_HALF_STEP_MM = 1.0  # the MRI is compared this far to either side of a border
_CHANCE_MM = 5.0  # moved this far, a border meets edges only by chance
_SEARCH_STEPS_MM = (3.0, 2.0, 1.0, 0.5)
_FOLDED_CM2 = 1500  # a brain's outline has about 900 of these staircase faces, and its white matter over 3,000
_THICKEST_FOLDED_MM = 3.6  # volume over border area; a map of smooth parcels has more
_SIZEABLE_CM2 = 250  # smaller maps have so few borders that some pose always fits by chance
_FOLLOWS, _FOLLOWS_CLOSELY = 1.15, 1.5  # times chance
_MOST_OFFSET_MM = 1.5
_CLEARLY_BETTER = 1.06
_MOST_IN_AIR = 0.25
_AIR_LEVEL = 8  # of 255


@dataclass(frozen=True)
class LabelFit:
    """`contrast` is the MRI's contrast across the borders, over that by chance. `fault` is empty if they may belong."""

    contrast: float
    fault: str = ""

    @property
    def follows_edges(self) -> bool:
        return not self.fault and self.contrast > _FOLLOWS


def _borders(labels: Image) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """Some faces between labels, as (3, n) points and normals; the area of all; and whether they are folded."""
    values, grid, random = finite(next(labels.frames())), labels.grid, np.random.default_rng(0)
    voxel_mm3, points, normals, area_mm2 = abs(np.linalg.det(grid.voxel_to_world)), [], [], 0.0
    for axis in range(3):
        ahead, behind = ((slice(None),) * axis + (part,) for part in (slice(1, None), slice(-1)))
        differs = (values[ahead] != values[behind]).T
        faces = np.flatnonzero(differs)
        area_mm2 += len(faces) * voxel_mm3 / grid.spacing_mm[axis]
        faces = random.choice(faces, min(len(faces), _BORDER_POINTS // 3), replace=False)
        indices = np.array(np.unravel_index(faces, differs.shape))[::-1] + 0.5 * np.eye(3)[:, [axis]]
        points.append(move_points(grid.voxel_to_world, indices))
        normals.append(np.repeat(grid.voxel_to_world[:3, [axis]] / grid.spacing_mm[axis], len(faces), 1))
    thickness_mm = np.count_nonzero(values) * voxel_mm3 / max(area_mm2, 1)
    return (
        np.hstack(points),
        np.hstack(normals),
        area_mm2 / 100,
        area_mm2 > 100 * _FOLDED_CM2 and thickness_mm < _THICKEST_FOLDED_MM,
    )


def fit_labels(labels: Image, anatomy: Image) -> LabelFit:
    """Hand-drawn regions and smooth atlases follow no edges, so they need only lie in the head."""
    points, normals, area_cm2, is_folded = _borders(labels)
    seen = anatomy.grid.contains(points, 1)
    if not seen.any():
        return LabelFit(0, "they lie outside its field of view" if len(seen) else "")
    points, normals, levels = points[:, seen], normals[:, seen], anatomy.reference.astype(np.float32)
    sides, centre = np.stack([points - _HALF_STEP_MM * normals, points + _HALF_STEP_MM * normals], 1), points.mean(1)
    radius_mm = np.linalg.norm(points - centre[:, None], axis=0).mean() + 1

    def pose(motion_mm: np.ndarray) -> np.ndarray:
        return about_centre(rotation_about(motion_mm[3:] / radius_mm), motion_mm[:3], centre)

    def read(motion_mm: np.ndarray) -> np.ndarray:
        return read_points(levels, move_points(anatomy.grid.world_to_voxel @ pose(motion_mm), sides), extend=True)

    def contrast(motion_mm: np.ndarray) -> float:
        # The root keeps a few strong edges, as at the skull, from outweighing the many weak ones.
        return float(np.sqrt(np.abs(np.diff(read(motion_mm), axis=0))).mean()) ** 2

    best, steps = np.zeros(6), np.vstack([np.eye(6), -np.eye(6)])
    if (read(best).max(0) < _AIR_LEVEL).mean() > _MOST_IN_AIR:
        return LabelFit(0, "many of them lie outside the head")
    shifts = steps[steps[:, :3].any(1)]
    chance = np.mean([contrast(_CHANCE_MM * shift) for shift in shifts]) + 1e-6
    own = peak = contrast(best)
    if area_cm2 < _SIZEABLE_CM2:
        return LabelFit(1.0)
    for step_mm in _SEARCH_STEPS_MM:
        for _ in range(4):
            tried = [contrast(best + step_mm * step) for step in steps]
            if max(tried) <= peak:
                break
            best, peak = best + step_mm * steps[np.argmax(tried)], max(tried)
    offset_mm = np.linalg.norm(move_points(pose(best), points) - points, axis=0).mean()
    least = _FOLLOWS if is_folded else _FOLLOWS_CLOSELY
    if (
        offset_mm > _MOST_OFFSET_MM
        and peak > max(least * chance, _CLEARLY_BETTER * own)
        and (is_folded or own < least * chance)
    ):
        return LabelFit(own / chance, f"they fit it only when moved by {offset_mm:.0f} mm, as another session's do")
    if not is_folded:
        return LabelFit(1.0)
    return LabelFit(own / chance, "" if own > _FOLLOWS * chance else "their borders don't follow its edges")
