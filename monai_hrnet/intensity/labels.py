"""Tells a label map from an image by its values, whatever type they are stored in."""

import numpy as np

_SAMPLED_VOXELS = 2**21
_FEW_LEVELS = 24  # no scan has so few
_LEAST_SAMENESS = 0.55  # of neighbours inside the labels; a thin cortex at 2 mm has about 0.7
_PLAIN_SAMENESS = 0.93
_MOST_SHADING = 0.55  # of changes that go on in the last one's direction; among labels it is a third, by chance


def holds_labels(values: np.ndarray) -> bool:
    """Whether (x, y, z) values are whole, not negative, and constant in patches that don't shade into each other."""
    axis = int(np.argmin(np.where(np.array(values.shape) > 1, np.abs(values.strides), np.inf)))
    step = max(1, round((values.size / _SAMPLED_VOXELS) ** 0.5))
    lines = np.moveaxis(values, axis, -1)[::step, ::step]
    lines = np.nan_to_num(lines, posinf=0, neginf=0) if lines.dtype.kind == "f" else lines
    if lines.min() < 0 or (lines.dtype.kind == "f" and not np.array_equal(lines, np.rint(lines))):
        return False
    first, second = lines[..., 1:], lines[..., :-1]
    inside = (first != lines.min()) & (second != lines.min())
    changes = inside & (first != second)
    if changes.sum() > (1 - _LEAST_SAMENESS) * inside.sum() and inside.sum() > lines.size / 1000:
        return False
    if len(np.unique(first[changes])) <= _FEW_LEVELS or changes.sum() < (1 - _PLAIN_SAMENESS) * inside.sum():
        return True
    rises = first[changes] > second[changes]
    return bool((rises[1:] == rises[:-1]).mean() < _MOST_SHADING)
