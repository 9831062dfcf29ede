"""Misfit that is correlated in space, read from how blocks of the overlap disagree about the motion.

Each block's pull is its stiffness times a local displacement, plus scatter. The displacements are a
Gaussian process. Its size and range are inferred from the part that no transform explains (restricted
likelihood), and they say how large the part is that the transform absorbed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.objective import Fit

_BLOCKS = 110
_MOST_PULLS = 180
_RANGES = np.array([0.15, 0.27, 0.47, 0.82])  # in RMS radii of the overlap
_SIZES = np.geomspace(1e-3, 1e4, 60)  # of the process, relative to the scatter


@dataclass(frozen=True, eq=False)
class Misfit:
    score_covariance: Array  # from scatter and misfit together
    local: float  # RMS mm that no transform explains


def estimate_misfit(fit: Fit) -> Misfit:
    centres, pulls, scatters, stiffnesses, levers = _block_sums(fit)
    # Whiten each block by its scatter, and keep the directions that tell most.
    variances, axes = np.linalg.eigh(scatters)
    whiten = axes.transpose(0, 2, 1) / np.sqrt(variances + 0.02 * variances.mean() + 1e-30)[:, :, None]
    responses = (whiten @ stiffnesses).reshape(-1, 3)
    kept = np.argsort(-np.square(responses).sum(axis=1))[:_MOST_PULLS]
    block, responses = kept // 3, responses[kept]
    contrasts = null_space((whiten @ levers).reshape(3 * len(centres), -1)[kept].T, rcond=1e-9)
    observed = contrasts.T @ (whiten @ pulls[:, :, None]).ravel()[kept]

    scores = fit.along_steps(fit.forces).astype(float)
    scatter = scores @ scores.T
    shares = np.trace(stiffnesses, axis1=1, axis2=2) + 1e-30
    shares /= shares.sum()
    squares = np.square(centres[:, None] - centres).sum(axis=2)
    radius_squared = shares @ squares @ shares / 2 + 1e-6
    evidence, covariances, local = [], [], []
    for reach in _RANGES:
        kernel = np.exp(-squares / (2 * reach**2 * radius_squared))
        process = contrasts.T @ (kernel[np.ix_(block, block)] * (responses @ responses.T)) @ contrasts
        strengths, modes = np.linalg.eigh(process)
        sizes = _SIZES / (strengths.mean() + 1e-30)
        spreads = 1 + sizes[:, None] * strengths.clip(0)
        residuals = (np.square(modes.T @ observed) / spreads).sum(axis=1) + 1e-30
        evidence.append(
            -(np.log(spreads).sum(axis=1) + len(observed) * np.log(residuals)) / 2 + np.log(_SIZES) / 2
        )
        inflation = residuals / max(len(observed) - 2, 1)
        absorbed = np.tensordot(levers, np.tensordot(kernel, levers, 1), ((0, 1), (0, 1)))
        covariances.append(
            np.maximum(inflation, 1)[:, None, None] * scatter + (inflation * sizes)[:, None, None] * absorbed
        )
        local.append(3 * inflation * sizes * (1 - shares @ kernel @ shares))
    posterior = np.exp(np.array(evidence) - np.max(evidence))
    posterior /= posterior.sum()
    return Misfit(
        np.tensordot(posterior, covariances),
        float(np.sqrt((posterior * local).sum())),
    )


def _block_sums(fit: Fit) -> tuple[Array, ...]:
    """Per block, in the anchor's mm: centre, pull, its scatter, stiffness, and pull per step."""
    objective = fit.objective
    of_anchor, of_other = fit.gradients_in_anchor_space()
    forces = of_other * (fit.histogram.slopes() * objective.weights)
    # The product of the two scans' gradients is the curvature without their noise in it.
    weighted = of_anchor * (fit.histogram.slopes(1, 1) * objective.weights)
    labels = _block_labels(objective.samples.points)
    ones, columns = np.ones(len(labels), np.float32), np.arange(len(labels) + 1)
    members = sparse.csc_array((ones, labels, columns), shape=(labels.max() + 1, len(labels)))

    def summed(first: Array, second: Array) -> Array:
        products = (first[:, None] * second).reshape(-1, len(labels))
        return (members @ products.T).reshape(-1, len(first), len(second)).astype(float)

    stiffnesses = summed(weighted, of_other)
    values, axes = np.linalg.eigh(stiffnesses + stiffnesses.transpose(0, 2, 1))
    stiffnesses = (axes * values.clip(0)[:, None] / 2) @ axes.transpose(0, 2, 1)
    moments = summed(np.abs((weighted * of_other).sum(axis=0, keepdims=True)) + 1e-20, objective.homogeneous)[
        :, 0
    ]
    centres = moments / moments[:, 3:]
    velocities = np.linalg.solve(fit.pose.anchor_to_other, fit.pose.derivatives(objective.dof))[:, :3]
    levers = stiffnesses @ np.einsum("pia,ba->bip", velocities, centres)
    return centres[:, :3], members @ forces.T, summed(forces, forces), stiffnesses, levers


def _block_labels(points: Array) -> Array:
    """Numbers the points by nearly cubic blocks along their principal axes."""
    centred = points - points.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred @ centred.T / points.shape[1])
    widths = np.sqrt(12 * variances.clip(1e-6))
    counts = np.ones(3, int)
    while counts.prod() < _BLOCKS:
        counts[(widths / counts).argmax()] += 1
    cells = (axes.T * (counts / widths)[:, None]).astype(np.float32) @ centred + (counts / 2)[:, None]
    labels = np.ravel_multi_index(tuple(cells.astype(np.intp)), counts, mode="clip")
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
