"""The classical method: a second try for volumes, and a tie-break where nothing passes."""

import numpy as np
import SimpleITK as sitk

from monai_hrnet.alignment.head_scan import HeadScan
from monai_hrnet.geometry.grid import upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.intensity.information import joint_information
from monai_hrnet.io.itk import matrix_of, to_simpleitk

_BINS = 32
_MOST_VOXELS = 128**3


def _upright(scan: HeadScan) -> sitk.Image:
    """ITK takes no sheared grid, and has no use for a fine one."""
    corners = scan.canvas.grid.corners()
    extent = np.ptp(corners, axis=1)
    spacing = max(2.0, (extent.prod() / _MOST_VOXELS) ** (1 / 3))
    grid = upright_grid(corners.mean(1), tuple(int(size) for size in np.maximum(extent // spacing, 8)), spacing)
    return to_simpleitk(Resampler(PointMapping(np.eye(4)), scan.canvas.grid, grid)(scan.canvas.channels[0])[0], grid)


def align_by_mutual_information(fixed: HeadScan, moving: HeadScan) -> PointMapping | None:
    """SimpleITK's rigid Mattes registration from the centres of mass, or nothing if it loses the overlap."""
    images = _upright(fixed), _upright(moving)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(_BINS)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.5, 0.15, 0.03], seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([4, 2, 0])
    method.SetNumberOfWorkUnits(1)  # sums in one order, so that a rerun gives the same numbers
    warned = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        moments = sitk.CenteredTransformInitializerFilter.MOMENTS
        method.SetInitialTransform(sitk.CenteredTransformInitializer(*images, sitk.Euler3DTransform(), moments))
        return PointMapping(matrix_of(method.Execute(*images)))
    except RuntimeError:
        return None
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(warned)


def mutual_information(fixed: HeadScan, moving: HeadScan, mapping: PointMapping) -> float:
    """In nats, over the whole fixed image, so that losing overlap never pays."""
    values = Resampler(mapping, moving.thumbnail.grid, fixed.thumbnail.grid)(moving.thumbnail.channels[0])[0]
    joint = np.histogram2d(fixed.thumbnail.channels[0].ravel(), values.ravel(), _BINS)[0]
    return joint_information(joint)
