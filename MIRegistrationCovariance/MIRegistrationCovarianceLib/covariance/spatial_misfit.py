"""Misfit that is correlated in space, read from how blocks of the overlap disagree about the motion.

Each block's score is its Hessian times a local displacement, plus scatter. The displacements are a
Gaussian process. Its size and range are inferred from the part that no transform explains (restricted
likelihood), and they say how large the part is that the transform absorbed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, orth

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.image.linalg import inner, sums_at, times
from MIRegistrationCovarianceLib.metric.mutual_information import Fit

_SIZES = np.geomspace(1e-3, 1e4, 60)  # of the process, relative to the scatter


@dataclass(frozen=True, eq=False)
class Misfit:
    score_covariance: Array  # from scatter and misfit together
    hessian: Array  # the curvature of the blocks together
    local: float  # RMS mm that no transform explains


def estimate_misfit(fit: Fit) -> Misfit:
    centres, scores, scatters, hessians, motions = _block_sums(fit)
    levers = hessians @ motions
    # Whiten each block by its scatter, and keep the directions that tell most.
    variances, axes = np.linalg.eigh(scatters)
    whiten = (
        axes.transpose(0, 2, 1)
        / np.sqrt(variances + thresholds.SCATTER_FLOOR * variances.mean() + 1e-30)[:, :, None]
    )
    responses = (whiten @ hessians).reshape(-1, 3)
    kept = np.argsort(-np.square(responses).sum(axis=1))[: thresholds.MISFIT_SCORES]
    block, responses = kept // 3, responses[kept]
    # What a transform would explain is projected out.
    explained = orth((whiten @ levers).reshape(3 * len(centres), -1)[kept], rcond=1e-9)
    observed = (whiten @ scores[:, :, None]).ravel()[kept]
    observed -= explained @ (explained.T @ observed)
    degrees_of_freedom = max(len(kept) - explained.shape[1], 1)

    shares = np.trace(hessians, axis1=1, axis2=2) + 1e-30
    shares /= shares.sum()
    squares = np.square(centres[:, None] - centres).sum(axis=2)
    radius_squared = shares @ squares @ shares / 2 + 1e-6
    alignments = responses @ responses.T
    log_posteriors, covariances, local = [], [], []
    for reach in thresholds.MISFIT_RANGES:
        kernel = np.exp(-squares / (2 * reach**2 * radius_squared))
        process = kernel[block][:, block] * alignments
        process -= explained @ (explained.T @ process)
        process -= (process @ explained) @ explained.T
        sizes = _SIZES / (abs(np.trace(process)) / degrees_of_freedom + 1e-30)
        log_determinants, residuals = _gaussian_terms(process, observed, sizes)
        log_posteriors.append(
            -(log_determinants + degrees_of_freedom * np.log(residuals)) / 2 + np.log(_SIZES) / 2
        )
        inflation = residuals / max(degrees_of_freedom - 2, 1)
        absorbed = np.tensordot(levers, np.tensordot(kernel, levers, 1), ((0, 1), (0, 1)))
        covariances.append(
            np.maximum(inflation, 1)[:, None, None] * fit.scatter
            + (inflation * sizes)[:, None, None] * absorbed
        )
        local.append(3 * inflation * sizes * (1 - shares @ kernel @ shares))
    posterior = np.exp(np.array(log_posteriors) - np.max(log_posteriors))
    posterior /= posterior.sum()
    return Misfit(
        np.tensordot(posterior, covariances),
        np.tensordot(motions, levers, ((0, 1), (0, 1))),
        float(np.sqrt((posterior * local).sum())),
    )


def _gaussian_terms(process: Array, observed: Array, sizes: Array) -> tuple[Array, Array]:
    """log det C and observedᵀ C⁻¹ observed, for C = I + size · process at each size.

    One reduction to a tridiagonal matrix, whose first axis is `observed`, serves all the sizes.
    """
    bordered = np.zeros((len(observed) + 1,) * 2, order="F")
    bordered[1:, 0], bordered[1:, 1:] = observed, process
    # With room for two columns at a time, LAPACK stays on one core.
    _, diagonal, beside, *_ = lapack.dsytrd(bordered, lower=True, lwork=2 * len(bordered), overwrite_a=True)
    # Eliminated from the far end, so that the last pivot belongs to the first axis.
    diagonals, besides = 1 + np.outer(sizes, diagonal[:0:-1]), np.outer(sizes, np.append(beside[:0:-1], 0.0))
    pivots = lapack.dpttrf(diagonals.ravel(), besides.ravel()[:-1])[0].reshape(len(sizes), -1).clip(1)
    return np.log(pivots).sum(axis=1), observed @ observed / pivots[:, -1] + 1e-30


def _block_sums(fit: Fit) -> tuple[Array, ...]:
    """Per block, in the sampled image's mm: centre, score, its scatter, Hessian, and motion per step."""
    objective = fit.objective
    scores, labels = fit.point_scores, _block_labels(objective.samples.points)
    count = labels.max() + 1

    def summed(terms: Array) -> Array:
        sums = sums_at(labels, terms.reshape(-1, len(labels)), count)
        return sums.T.reshape(count, *terms.shape[:-1]).astype(float)

    hessians = summed(fit.point_hessians)
    values, axes = np.linalg.eigh(hessians + hessians.transpose(0, 2, 1))
    hessians = (axes * values.clip(0)[:, None] / 2) @ axes.transpose(0, 2, 1)
    moments = summed((np.abs(np.trace(fit.point_hessians)) + 1e-20) * objective.samples.homogeneous)
    centres = moments / moments[:, 3:]
    velocities = np.linalg.solve(fit.pose.sampled_to_interpolated, fit.pose.derivatives(objective.dof))[:, :3]
    motions = np.einsum("pia,ba->bip", velocities, centres)
    return centres[:, :3], summed(scores), summed(scores[:, None] * scores), hessians, motions


def _block_labels(points: Array) -> Array:
    """Numbers the points by nearly cubic blocks along their principal axes."""
    centred = points - points.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(inner(centred, centred) / points.shape[1])
    widths = np.sqrt(12 * variances.clip(1e-6))
    counts = np.ones(3, int)
    while counts.prod() < thresholds.MISFIT_BLOCKS:
        counts[(widths / counts).argmax()] += 1
    cells = times(axes.T * (counts / widths)[:, None], centred) + (counts / 2).astype(np.float32)[:, None]
    i, j, k = (
        np.floor(along.clip(0, count - 1)) for along, count in zip(cells, counts.tolist(), strict=True)
    )
    labels = ((i * int(counts[1]) + j) * int(counts[2]) + k).astype(np.intp)
    return (np.cumsum(np.bincount(labels) > 0) - 1).take(labels)
