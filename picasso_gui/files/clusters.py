"""Subspaces for pictures that come with none."""

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.files.reading import give_way, one_blas_thread
from picasso_gui.search.collection import row_blocks

_COMPONENTS, _MOST, _SAMPLE, _STARTS = 20, 12, 5000, 10


@one_blas_thread()
def cluster(features: Floats) -> Ints:
    """k-means on the leading principal components at unit length. Cluster 1 is the largest."""
    from scipy.cluster.vq import kmeans, vq

    rng = np.random.default_rng(0)
    sample = rng.permutation(len(features))[:_SAMPLE]
    mean = features[sample].mean(axis=0)
    centred = features[sample] - mean
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -_COMPONENTS:]
    blocks = row_blocks(*features.shape)
    points = np.concatenate([(features[rows] - mean) @ axes for rows in blocks])
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    count = int(np.clip(round((len(features) / 8) ** 0.5), 1, _MOST))
    fits = []
    for start in range(_STARTS):
        give_way("Grouping the pictures", start / _STARTS)
        fits.append(kmeans(points[sample], count, iter=1, thresh=1e-4, rng=rng))
    centres, _ = min(fits, key=lambda fit: float(fit[1]))
    nearest = np.concatenate([vq(points[rows], centres)[0] for rows in blocks])
    ranks = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))
    return np.asarray(1 + ranks[nearest])
