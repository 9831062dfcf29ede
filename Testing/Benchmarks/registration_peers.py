"""itk-elastix and SimpleITK, set up as their users would, as functions that return `moving_to_fixed`."""

import numpy as np
import SimpleITK as sitk

from ImagePoseLib.rigid import LPS_TO_RAS, transform_points

SAMPLES = 20_000  # at each level


def _placed(image, volume, as_direction):
    to_lps = LPS_TO_RAS @ volume.ijk_to_ras
    image.SetSpacing(volume.spacing.tolist())
    image.SetOrigin(to_lps[:3, 3].tolist())
    image.SetDirection(as_direction(to_lps[:3, :3] / volume.spacing))
    return image


def _moving_to_fixed(fixed_to_moving_lps):
    matrix = np.eye(4)
    matrix[:3, 3] = fixed_to_moving_lps.TransformPoint((0.0, 0.0, 0.0))
    for axis, point in enumerate(np.eye(3).tolist()):
        matrix[:3, axis] = np.array(fixed_to_moving_lps.TransformPoint(point)) - matrix[:3, 3]
    return LPS_TO_RAS @ np.linalg.inv(matrix) @ LPS_TO_RAS


def elastix(fixed, moving, samples=None):
    """The default rigid map, which draws 2,048 fresh `samples` at each step. It writes no resampled image."""
    import itk

    images = [
        _placed(itk.image_from_array(volume.array.astype(np.float32)), volume, itk.matrix_from_array)
        for volume in (fixed, moving)
    ]
    parameters = itk.ParameterObject.New()
    parameters.AddParameterMap(parameters.GetDefaultParameterMap("rigid"))
    parameters.SetParameter("WriteResultImage", "false")
    if samples:
        parameters.SetParameter("NumberOfSpatialSamples", str(samples))
    method = itk.ElastixRegistrationMethod.New(*images, parameter_object=parameters, log_to_console=False)
    method.Update()
    return _moving_to_fixed(method.GetCombinationTransform())


def simple_itk(fixed, moving):
    """Mattes mutual information with regular steps on up to three levels, from the headers' alignment."""
    images = [
        _placed(sitk.GetImageFromArray(volume.array.astype(np.float32)), volume, np.ravel)
        for volume in (fixed, moving)
    ]
    transform = sitk.Euler3DTransform(transform_points(LPS_TO_RAS, fixed.centre).tolist())
    method = sitk.ImageRegistrationMethod()
    # A level whose shrunken image has too few voxels to sample is left out.
    shrinks = [factor for factor in (4, 2) if np.prod(fixed.size // factor) >= SAMPLES] + [1]
    shares = [min(SAMPLES / np.prod(fixed.size // factor), 1) for factor in shrinks]
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel(shares, seed=1)
    # Filtering whole volumes for their gradients would take most of the time.
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 200, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(shrinks)
    method.SetSmoothingSigmasPerLevel([(factor > 1) * factor / 2 * fixed.spacing.min() for factor in shrinks])
    method.SetInitialTransform(transform)
    method.Execute(*images)
    return _moving_to_fixed(transform)
