"""elastix, ANTs and SimpleITK with mutual information, NiftyReg and OpenCV, all with their default settings."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from benchmarks.ants_commands import HAS_ANTS, run_ants
from monai_hrnet.evaluation.cases import Case
from monai_hrnet.evaluation.measure import Method, Outcome
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.intensity.palettes import invert_palette
from monai_hrnet.intensity.pictures import grey_levels, is_coloured
from monai_hrnet.io.image import Image
from monai_hrnet.io.itk import matrix_of, to_simpleitk
from monai_hrnet.io.space import FLIP

# Each takes two float32 pictures, and gives (h, w, 2) displacements in x and y, and the seconds that registering took.
Flat = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]


def _run_elastix(fixed, moving, stages, **settings):
    import itk

    parameters = itk.ParameterObject.New()
    for stage in stages:
        parameters.AddParameterMap(parameters.GetDefaultParameterMap(stage))
    for key, value in settings.items():
        parameters.SetParameter(key, value)
    start = time.perf_counter()
    _, found = itk.elastix_registration_method(fixed, moving, parameter_object=parameters, log_to_console=False)
    return found, time.perf_counter() - start


def _elastix(*stages: str) -> Flat:
    def run(fixed, moving):
        import itk

        images = itk.image_from_array(fixed), itk.image_from_array(moving)
        found, seconds = _run_elastix(*images, stages)
        with tempfile.TemporaryDirectory() as folder:
            return np.array(itk.transformix_deformation_field(images[1], found, output_directory=folder)), seconds

    return run


def _ants(kind: str) -> Flat:
    def run(fixed, moving):
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{name}.mha" for name in ("fixed", "moving")]
            for picture, path in zip((fixed, moving), paths, strict=True):
                sitk.WriteImage(sitk.GetImageFromArray(picture), path)
            (*warps, linear), seconds = run_ants(kind, *paths, folder)
            fields = [sitk.DisplacementFieldTransform(sitk.ReadImage(warp, sitk.sitkVectorFloat64)) for warp in warps]
            found = sitk.CompositeTransform([sitk.ReadTransform(linear), *fields])
        return sitk.GetArrayFromImage(sitk.TransformToDisplacementField(found, size=fixed.shape[::-1])), seconds

    return run


def _run_simpleitk(fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform, share: float):
    start, method = time.perf_counter(), sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(share, 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 1e-3, 200, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    initializer = sitk.CenteredTransformInitializerFilter
    centring = initializer.MOMENTS if fixed.GetDimension() == 3 else initializer.GEOMETRY
    method.SetInitialTransform(sitk.CenteredTransformInitializer(fixed, moving, transform, centring))
    found = method.Execute(fixed, moving)
    sitk.Resample(moving, fixed, found)
    return found, time.perf_counter() - start


def _simpleitk_affine(fixed, moving):
    found, seconds = _run_simpleitk(
        sitk.GetImageFromArray(fixed), sitk.GetImageFromArray(moving), sitk.AffineTransform(2), 0.2
    )
    return sitk.GetArrayFromImage(sitk.TransformToDisplacementField(found, size=fixed.shape[::-1])), seconds


def _opencv(fixed, moving):
    """SIFT with RANSAC for the affine part, and then DIS optical flow between edge maps."""
    import cv2

    def edges(picture):
        strength = np.hypot(*np.gradient(cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1)))
        return (255 * strength / (np.percentile(strength, 98) + 1e-6)).clip(0, 255).astype(np.uint8)

    start, pictures = time.perf_counter(), [picture.round().astype(np.uint8) for picture in (fixed, moving)]
    (own, own_codes), (other, other_codes) = (cv2.SIFT_create().detectAndCompute(one, None) for one in pictures)
    nearest = cv2.BFMatcher().knnMatch(own_codes, other_codes, k=2) if min(len(own), len(other)) > 1 else []
    points = [
        (own[one.queryIdx].pt, other[one.trainIdx].pt) for one, two in nearest if one.distance < 0.8 * two.distance
    ]
    pairs = np.float32(points).reshape(-1, 2, 2).swapaxes(0, 1).copy()
    matrix, kept = cv2.estimateAffine2D(*pairs, ransacReprojThreshold=6) if len(points) >= 6 else (None, None)
    # Where SIFT has plainly failed, the flow starts from nothing.
    if matrix is None or kept.sum() < 8 or np.abs(matrix[:, :2] - np.eye(2)).max() > 0.4:
        matrix = np.eye(2, 3)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(pictures[1], matrix, fixed.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(edges(pictures[0]), edges(warped), None)
    grid = np.stack(np.indices(fixed.shape)[::-1], -1)
    return (grid + flow) @ matrix[:, :2].T + matrix[:, 2] - grid, time.perf_counter() - start


PICTURE_PEERS: dict[str, Flat] = {
    "elastix rigid": _elastix("rigid"),
    "elastix affine": _elastix("affine"),
    "elastix B-spline": _elastix("affine", "bspline"),
    **({"ANTs affine": _ants("Affine"), "ANTs SyN": _ants("SyN")} if HAS_ANTS else {}),
    "SimpleITK affine": _simpleitk_affine,
    "OpenCV": _opencv,
}


def picture_peer(name: str, palette: np.ndarray | None = None) -> Method:
    """Peers are given colour PET as activity. One that gives up leaves the pair unregistered."""

    def run(case: Case) -> Outcome:
        planes = case.moving.planes()
        is_mapped = palette is not None and is_coloured(planes)
        moving = 255 * invert_palette(np.moveaxis(planes, 0, -1) / 255, palette) if is_mapped else grey_levels(planes)
        try:
            field, seconds = PICTURE_PEERS[name](grey_levels(case.fixed.planes()), moving.astype(np.float32))
        except RuntimeError:
            return Outcome(0 * case.flow, np.nan)
        return Outcome(torch.from_numpy(field[..., ::-1].copy()).float().permute(2, 0, 1)[None], seconds)

    return run


def volume_peer(name: str, mri: Image, pet: Image) -> tuple[PointMapping, float]:
    """A rigid result and its seconds. Each peer starts from the centres of mass."""
    images = [to_simpleitk(image.reference.astype(np.float32), image.grid) for image in (mri, pet)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder) / name) for name in ("mri.mha", "pet.mha")]
        for image, path in zip(images, paths, strict=True):
            sitk.WriteImage(image, path)
        try:
            found, seconds = _VOLUME_PEERS[name](paths, folder)
        except RuntimeError:
            return PointMapping(np.eye(4)), np.nan
    return PointMapping(matrix_of(found)), seconds


def _elastix_volume(paths, _folder, centred=True):
    import itk

    settings = {"AutomaticTransformInitialization": "true", "AutomaticTransformInitializationMethod": "CenterOfGravity"}
    found, seconds = _run_elastix(
        *(itk.imread(path, itk.F) for path in paths), ["rigid"], **(settings if centred else {})
    )
    values, centre = (
        [float(x) for x in found.GetParameter(0, key)] for key in ("TransformParameters", "CenterOfRotationPoint")
    )
    return sitk.Euler3DTransform(centre, *values[:3], values[3:]), seconds


def _ants_volume(paths, folder):
    (path,), seconds = run_ants("Rigid", *paths, folder)
    return sitk.ReadTransform(path), seconds


def _niftyreg_volume(paths, folder):
    files = [f"{folder}/{name}.nii" for name in ("mri", "pet", "registered")]
    for source, target in zip(paths, files, strict=False):
        sitk.WriteImage(sitk.ReadImage(source), target)
    start, command = time.perf_counter(), ["reg_aladin", "-ref", files[0], "-flo", files[1], "-res", files[2]]
    if subprocess.run([*command, "-aff", f"{folder}/matrix.txt", "-rigOnly", "-comi"], capture_output=True).returncode:
        raise RuntimeError("reg_aladin gave up")
    seconds, lps = time.perf_counter() - start, FLIP @ np.loadtxt(f"{folder}/matrix.txt") @ FLIP
    return sitk.AffineTransform(lps[:3, :3].ravel().tolist(), lps[:3, 3].tolist()), seconds


def installed_volume_peers() -> list[str]:
    return ["elastix", "SimpleITK", *["ANTs"] * HAS_ANTS, *["NiftyReg"] * bool(shutil.which("reg_aladin"))]


_VOLUME_PEERS = {
    "elastix": _elastix_volume,
    "elastix frames": lambda paths, folder: _elastix_volume(paths, folder, centred=False),
    "SimpleITK": lambda paths, _: _run_simpleitk(*map(sitk.ReadImage, paths), sitk.Euler3DTransform(), 0.01),
    "ANTs": _ants_volume,
    "NiftyReg": _niftyreg_volume,
}
