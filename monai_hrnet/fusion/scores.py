"""The fusion literature's scores, as CDDFuse's evaluator computes them, for whole grey levels 0..255."""

from collections.abc import Iterable

import numpy as np
import torch

from monai_hrnet.compiled import kernel
from monai_hrnet.errors import InputError
from monai_hrnet.fusion.edges import qabf
from monai_hrnet.intensity.information import entropy, joint_information
from monai_hrnet.threads import side_by_side

SCORE_NAMES = ("EN", "SD", "SF", "MI", "SCD", "VIF", "Qabf", "SSIM", "SSIM_255")
SMALLEST_SIDE = 41  # VIF's fourth scale needs this
_EPSILON = 1e-10
_kernel = kernel(error_model="numpy")


@_kernel
def _filtered(image: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """A separable filter, where it fits wholly inside."""
    result = np.zeros((image.shape[0] - len(taps) + 1, image.shape[1] - len(taps) + 1))
    line = np.empty(image.shape[1])
    for i in range(len(result)):
        line[:] = 0
        row = result[i]
        for tap, weight in enumerate(taps):
            source = image[i + tap]
            for j in range(len(line)):
                line[j] += weight * source[j]
        for tap, weight in enumerate(taps):
            source = line[tap:]
            for j in range(len(row)):
                row[j] += weight * source[j]
    return result


def _moments(images: list[np.ndarray], taps: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """For each source after the fused image: both local means, both variances, and the covariance."""
    means = [_filtered(image, taps) for image in images]
    variances = [_filtered(image * image, taps) - mean * mean for image, mean in zip(images, means, strict=True)]
    return [
        (means[0], means[n], variances[0], variances[n], _filtered(images[0] * images[n], taps) - means[0] * means[n])
        for n in (1, 2)
    ]


def _ssim(images: list[np.ndarray]) -> dict[str, float]:
    """The published figures take a data range of 2, an accident of scikit-image 0.19."""
    sums, sample = {"SSIM": 0.0, "SSIM_255": 0.0}, 49 / 48
    for fused_mean, mean, fused_variance, variance, covariance in _moments(images, np.full(7, 1 / 7)):
        product, squares = 2 * fused_mean * mean, fused_mean * fused_mean + mean * mean
        shared, spread = 2 * sample * covariance, sample * (fused_variance + variance)
        for name, span in (("SSIM", 2), ("SSIM_255", 255)):
            c1, c2 = (0.01 * span) ** 2, (0.03 * span) ** 2
            sums[name] += float(((product + c1) * (shared + c2) / ((squares + c1) * (spread + c2))).mean())
    return sums


@_kernel
def _information(fused_variance: np.ndarray, variance: np.ndarray, covariance: np.ndarray) -> tuple[float, float]:
    kept = offered = 0.0
    for own, source, shared in zip(fused_variance.ravel(), variance.ravel(), covariance.ravel()):  # noqa: B905
        if source >= _EPSILON:
            offered += np.log(1 + source / 2)
            gain = shared / (source + _EPSILON)
            if own >= _EPSILON and gain > 0:
                kept += np.log(1 + gain * gain * source / (max(own - gain * shared, _EPSILON) + 2))
    return kept, offered


def _vif(images: list[np.ndarray]) -> float:
    sums = np.zeros((2, 2))
    for size in (17, 9, 5, 3):
        taps = np.exp(-0.5 * ((np.arange(size) - size // 2) / (size / 5)) ** 2)
        taps /= taps.sum()
        if size < 17:
            images = [np.ascontiguousarray(_filtered(image, taps)[::2, ::2]) for image in images]
        sums += [_information(*moments[2:]) for moments in _moments(images, taps)]
    return float(sum(kept / offered if offered else 1.0 for kept, offered in sums))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    scale = np.sqrt(np.square(first).sum() * np.square(second).sum())
    return float((first * second).sum() / scale) if scale else 0.0


def score_picture(fused: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """For three uint8 pictures of one size."""
    images = f, a, b = [np.ascontiguousarray(image, np.float64) for image in (fused, first, second)]
    rows = fused.astype(np.intp) << 8
    joints = [np.bincount((rows + source).ravel(), minlength=2**16).reshape(256, 256) for source in (first, second)]
    return {
        "EN": entropy(joints[0].sum(1)) / float(np.log(2)),
        "SD": float(f.std()),
        "SF": float(np.sqrt(np.square(np.diff(f, axis=0)).mean() + np.square(np.diff(f, axis=1)).mean())),
        "MI": sum(joint_information(joint) for joint in joints),
        "SCD": _correlation(a, f - b) + _correlation(b, f - a),
        "VIF": _vif(images),
        "Qabf": float(qabf(*(torch.from_numpy(image).float() for image in images))),
        **_ssim(images),
    }


def score_slices(
    fused: Iterable[np.ndarray], first: Iterable[np.ndarray], second: Iterable[np.ndarray]
) -> list[dict[str, float] | None]:
    """Nothing for a slice on which either source is blank: it would score a perfect VIF."""

    def score(images: tuple[np.ndarray, ...]) -> dict[str, float] | None:
        if len({image.shape for image in images}) > 1:
            raise InputError(
                f"The images differ in size: {', '.join('×'.join(map(str, image.shape)) for image in images)}."
            )
        if min(images[0].shape) < SMALLEST_SIDE:
            raise InputError(f"VIF needs sides of at least {SMALLEST_SIDE} pixels, and these are {images[0].shape}.")
        return None if any(np.ptp(source) == 0 for source in images[1:]) else score_picture(*images)

    return side_by_side(score, list(zip(fused, first, second, strict=True)))


def mean_scores(scores: list[dict[str, float] | None]) -> dict[str, float]:
    counted = [score for score in scores if score]
    if not counted:
        raise InputError("A source image is blank on every slice, so there is nothing to score.")
    return {name: float(np.mean([score[name] for score in counted])) for name in SCORE_NAMES}
