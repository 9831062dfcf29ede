"""95% ellipsoids as models, which the slice views cut."""

import math

import numpy as np
import vtk
from scipy.spatial import ConvexHull
from vtk.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy

from ImagePoseLib.arrays import Array
from ImagePoseLib.statistics import RADIUS_95
from MIRegistrationCovarianceLib.result import Registration

ERROR_ARRAY = "Expected error (mm)"
_STEPS_ACROSS = 6.5
_FACETS = 16


def grid_points(result: Registration) -> Array:
    """A regular grid over the shared anatomy. The three planes through the overlap's centre hold rows."""
    low, high = result.overlap_bounds
    step = grid_step(result)
    axes = [step * np.arange(-count, count + 1) for count in ((high - low) / 2 // step).astype(int)]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3) + (low + high) / 2
    # Each point is widened a little, so that a flat overlap has a hull too.
    margins = 0.2 * step * np.vstack([np.eye(3), -np.eye(3)])
    faces = ConvexHull((result.overlap_points[:, None] + margins).reshape(-1, 3)).equations
    outside = (points @ faces[:, :3].T + faces[:, 3]).max(axis=1)
    return points[outside <= max(0, outside.min())]


def grid_step(result: Registration) -> float:
    return max(float(np.ptp(result.overlap_bounds, axis=0).max()) / _STEPS_ACROSS, 0.1)


def round_magnification(wanted: float) -> float:
    """The largest of 1, 2, 5, 10, 20 ... 10,000 that is no more than `wanted`, or else 1."""
    if not wanted > 1:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(min(wanted, 1e4)))
    return decade * max(digit for digit in (1, 2, 5) if digit * decade <= min(wanted, 1e4))


def fitting_magnification(result: Registration, kind: str) -> float:
    """As large as leaves most neighbours on the grid apart."""
    longest = float(np.quantile(result.error_95(result.overlap_points, kind), 0.75, method="lower"))
    return round_magnification(0.4 * grid_step(result) / max(longest, 1e-9))


def error_ellipsoids(result: Registration, points: Array, kind: str, magnification: float) -> vtk.vtkPolyData:
    """One at each point where the error is determined."""
    points = points[np.isfinite(result.error_95(points, kind))]
    if not len(points):
        return vtk.vtkPolyData()
    return ellipsoid_mesh(
        points, result.local_covariance(points, kind), magnification, result.expected_error(points, kind)
    )


def ellipsoid_mesh(
    centres: Array, covariances: Array, magnification: float, values: Array
) -> vtk.vtkPolyData:
    """One mesh of them all, coloured by one value for each."""
    source = vtk.vtkSphereSource()
    source.SetRadius(1)
    source.SetThetaResolution(_FACETS)
    source.SetPhiResolution(_FACETS)
    source.SetOutputPointsPrecision(vtk.vtkAlgorithm.DOUBLE_PRECISION)
    source.Update()
    sphere = vtk_to_numpy(source.GetOutput().GetPoints().GetData())
    triangles = vtk_to_numpy(source.GetOutput().GetPolys().GetConnectivityArray())
    variances, axes = np.linalg.eigh(covariances)
    axes = axes * np.linalg.det(axes)[:, None, None]  # a mirror image would turn the surface inside out
    deviations = np.sqrt(variances.clip(1e-18))[:, None]
    surface = centres[:, None] + magnification * RADIUS_95 * (sphere * deviations) @ axes.transpose(0, 2, 1)
    normals = (sphere / deviations) @ axes.transpose(0, 2, 1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    corners = (triangles + len(sphere) * np.arange(len(centres))[:, None]).ravel()

    mesh, points, cells = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkCellArray()
    points.SetData(numpy_to_vtk(surface.reshape(-1, 3).astype(np.float32), deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(corners.astype(np.int64), deep=True))
    mesh.SetPoints(points)
    mesh.SetPolys(cells)
    mesh.GetPointData().SetNormals(numpy_to_vtk(normals.reshape(-1, 3).astype(np.float32), deep=True))
    errors = numpy_to_vtk(values.repeat(len(sphere)), deep=True)
    errors.SetName(ERROR_ARRAY)
    mesh.GetPointData().SetScalars(errors)
    return mesh
