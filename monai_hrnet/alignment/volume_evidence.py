"""What the slices say about a 3D fit. None of it needs the truth."""

import numpy as np

from monai_hrnet.alignment.head_scan import HeadScan
from monai_hrnet.alignment.judge import Evidence, term
from monai_hrnet.alignment.volume_aligner import Round, VolumeAligner
from monai_hrnet.geometry.fits import about_centre
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping

# The figures that are compared with the mirror image's, and the log ratios beyond which more says nothing more.
# Those of misfits are negative, as less is better.
_GAINS = {"residual_mm": -0.4, "agreement": 0.3, "likeness": 0.025, "coarse_likeness": 0.025}
_OUT_OF_REACH_MM = 50.0  # over the brain; from further than this, two starts end in different fits


def _shape_gap_mm(last: Round) -> float:
    """The part of the misfit that is one smooth 3D warp, which two heads of different shapes leave.

    Each half of the slices gives its own quadratic warp. Noise differs between them, and drops out of their product.
    """
    cells = last.vectors
    misfit = cells.shifts - move_points(last.motion - np.eye(4), cells.points.T).T
    x, y, z = (cells.points - cells.weights @ cells.points).T / 60
    terms = np.column_stack([np.ones_like(x), x, y, z, x * x, y * y, z * z, x * y, x * z, y * z])
    product = 0.0
    for axis in range(3):
        warps = []
        for half in range(2):
            weighted = terms.T * cells.weights * (cells.normals != axis) * (cells.slices % 2 == half)
            warps.append(terms @ np.linalg.solve(weighted @ terms + 1e-3 * np.eye(10), weighted @ misfit[:, axis]))
        product += cells.weights @ (warps[0] * warps[1])
    return float(np.sqrt(max(product, 0)))


def _scatter_mm(aligner: VolumeAligner, last: Round) -> float:
    """The standard error of the fit, by leaving out each quarter of the slices in turn."""
    cells = last.vectors
    others = [cells.slices % 4 != quarter for quarter in range(4)]
    gaps = [aligner.distance_mm(cells.fit(among=among)[0], last.motion) for among in others if among.any()]
    return float(np.sqrt(3 * np.mean(np.square(gaps))))


def gather_evidence(aligner: VolumeAligner, moving: HeadScan, last: Round) -> dict[str, float]:
    return {
        **last.scores,
        "asymmetry_match": aligner.sides.match(moving, last.matrix),
        "residual_mm": last.residual_mm,
        "shape_gap_mm": _shape_gap_mm(last),
        "scatter_mm": _scatter_mm(aligner, last),
        "step_mm": last.step_mm,
        "fixed_roughness": aligner.matcher.roughness,
        "moving_roughness": last.matches.roughness,
        "overlap": 1 - float(aligner.missed(moving, PointMapping(last.matrix)).mean()),
    }


def compare_with_mirror(own: Evidence, mirrored: Evidence) -> dict[str, float]:
    """`own`, with how much better it is than the mirror image's fit.

    The mirror image has this scan's blur, noise and size, and another's anatomy. So it shows what a stranger would
    score, and a PET that fits no better than its mirror image is not this head's.
    """
    ratios = {name: term(own, f"log {name}") - term(mirrored, f"log {name}") for name in _GAINS}
    return {
        **own,
        **{f"{name.removesuffix('_mm')}_gain": float(np.tanh(ratios[name] / most)) for name, most in _GAINS.items()},
    }


def fit_mirrored(aligner: VolumeAligner, moving: HeadScan, matrix: np.ndarray) -> Round:
    """Where the two heads lie differently, the moving image's own left and right may be the truer ones."""
    starts = [matrix @ aligner.midline.reflection]
    own = about_centre(np.diag([-1.0, 1, 1]), np.zeros(3), move_points(matrix, aligner.fixed.centre)) @ matrix
    if aligner.distance_mm(own, starts[0]) > _OUT_OF_REACH_MM:
        starts.append(own)
    rough = min((aligner.initialise(moving, start, rounds=5) for start in starts), key=lambda one: one.residual_mm)
    return aligner.iterate(moving, rough.matrix, aligner.all, within_mm=0.5, rounds=2)
