"""itk-elastix and SimpleITK, set up as their users would, as functions that return `moving_to_fixed`."""

import numpy as np
import SimpleITK as sitk

from ImagePoseLib.rigid import LPS_TO_RAS, transform_points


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


def elastix(fixed, moving):
    """The default rigid parameter map, without writing the resampled image."""
    import itk

    images = [
        _placed(itk.image_from_array(volume.array.astype(np.float32)), volume, itk.matrix_from_array)
        for volume in (fixed, moving)
    ]
    parameters = itk.ParameterObject.New()
    parameters.AddParameterMap(parameters.GetDefaultParameterMap("rigid"))
    parameters.SetParameter("WriteResultImage", "false")
    method = itk.ElastixRegistrationMethod.New(*images, parameter_object=parameters, log_to_console=False)
    method.Update()
    return _moving_to_fixed(method.GetCombinationTransform())


def simple_itk(fixed, moving):
    """Mattes mutual information on three levels with 1% sampling, from the headers' alignment."""
    images = [
        _placed(sitk.GetImageFromArray(volume.array.astype(np.float32)), volume, np.ravel)
        for volume in (fixed, moving)
    ]
    transform = sitk.Euler3DTransform(transform_points(LPS_TO_RAS, fixed.centre).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.01, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsGradientDescent(1.0, 100, convergenceMinimumValue=1e-6, convergenceWindowSize=10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    method.SetInitialTransform(transform)
    method.Execute(*images)
    return _moving_to_fixed(transform)
