"""The shape that the frames share: a mean, and a covariance of all landmarks' coordinates.

A rigid object's covariance spans the affine views of its points in 3D. A deformable one's is learnt from the
frames, and each is judged without its own share of it, or its errors would vouch for themselves.

A rigid object's points in 3D, from affine views with gaps and wrong matches (Tomasi & Kanade, 1992).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.matching.pairwise_shape_contexts import Frames, batches, pick, squared

ROUNDS = 12
RIGID_MISS = 0.015
"""The most that a rigid object's median squared miss may be, times its number of landmarks."""


def rigid_structure(views: Complexes, seen: Bools, mean: Complexes) -> tuple[Floats, Floats] | None:
    """Orthonormal columns that span x, y, z and 1, and each point's squared miss. None if it is not rigid.

    `views` is (frames, landmarks), laid over `mean`, with estimates where they are not seen.
    """
    n, m = seen.shape
    freedom = 1 - (8 * n + 3 * m - 12) / (2 * seen.sum())
    if freedom < 0.25:
        return None
    flat = np.linalg.qr(np.stack([np.ones(m), mean.real, mean.imag], 1))[0]
    # Rare landmarks may be clutter, whose scatter would pass for depth.
    share = seen.mean(0) ** 2
    parallax = (views - weighted_fit(flat, views, np.tile(share, (n, 1))) @ flat.T) * share
    depth = np.linalg.eigh((parallax.conj().T @ parallax).real)[1][:, -1]
    structure, weights = np.column_stack([flat, depth]), seen + 1e-4
    for _ in progress.track("Fitting a rigid object", range(ROUNDS)):
        cameras = weighted_fit(structure, views, weights)
        axes = np.concatenate([cameras.real, cameras.imag])
        rest = views - cameras[:, :1] * structure[:, 0]
        both = np.concatenate([rest.real, rest.imag])
        structure[:, 1:] = weighted_fit(axes[:, 1:], both.T, np.tile(weights.T, 2)).real
        misses = squared(views - cameras @ structure.T)
        usual = np.median(misses[seen]) + 1e-12
        structure, weights = np.linalg.qr(structure)[0], seen / (1 + misses / (4 * usual)) + 1e-6
    return (structure, misses / freedom) if usual / freedom * seen.sum(1).max() < RIGID_MISS else None


def weighted_fit(design: Floats, rows: Complexes, weights: Floats) -> Complexes:
    """For each of `rows`, its least-squares coefficients on the columns of `design`."""
    size = design.shape[1]
    normal = (weights @ (design[:, :, None] * design[:, None]).reshape(len(design), -1)).reshape(
        -1, size, size
    )
    solved = np.linalg.solve(normal + 1e-9 * np.eye(size), ((weights * rows) @ design)[..., None])
    return solved[..., 0]


MODES = 24
PRIOR_FRAMES = 8
"""How many frames' worth of belief goes to smooth deformations that no frame has shown."""
TAILS = 6
"""Degrees of freedom of Student's t; fewer where few frames leave the spread itself in doubt."""
AREA = 8
"""Over which clutter spreads, in a frame of RMS radius 1."""
LEAST_NOISE = 1e-5
NOISE_SHARE = 0.5


@dataclass(frozen=True)
class Fit:
    """Some frames, each under one labelling, against the shape. Coordinates are the shape's."""

    points: Complexes
    pose: Complexes
    """The turn and scale that took each frame there."""
    seen: Bools
    offsets: Floats
    """(frames, landmarks, 2) from the mean; the most likely one for a landmark that is not seen."""
    expected: Complexes
    """Where the frame's other matches put each landmark."""
    precision: Floats
    """(frames, landmarks, 2, 2) about that place."""
    strain: Floats
    """The squared Mahalanobis distance of the whole frame."""
    log_volume: Floats
    """The log determinant of the covariance of what is seen."""


@dataclass(frozen=True)
class Shape:
    frames: Frames
    mean: Complexes
    modes: Floats
    """(landmarks, 2, modes), scaled by their standard deviations."""
    own: Floats
    """(frames, modes): what each frame added to the modes."""
    noise: Floats
    presence: Floats
    """The share of frames that show each landmark."""
    clutter: float
    """Unmatched points a frame."""
    structure: Floats | None = None
    """Of a rigid object, (landmarks, 4): orthonormal columns, the first constant, that span its 3D points."""

    @property
    def rigid(self) -> bool:
        return self.structure is not None

    def fit(self, which: Ints, labels: Ints) -> Fit:
        """Gaussian conditioning by Woodbury's identity, so the cost is linear in the landmarks."""
        points, pose, placed, seen = aligned(self.frames.points[which], labels, self.mean)
        offsets = _as_pairs((placed - self.mean) * seen)
        flat = self.modes.reshape(-1, self.modes.shape[2])
        weighted = flat.T * np.repeat(seen / self.noise, 2, 1)[:, None]
        own = self.own[which]
        rest = np.maximum(1 - (own**2).sum(1), 1e-6)
        inner = weighted @ flat + np.eye(flat.shape[1]) + own[:, :, None] * (own / rest[:, None])[:, None]
        spread = (flat @ np.linalg.inv(inner)).reshape(len(which), *self.modes.shape)
        likely = np.einsum("klcm,km->klc", spread, (weighted @ offsets.reshape(len(which), -1, 1))[..., 0])
        doubt = spread @ self.modes.transpose(0, 2, 1)
        noise, shown = self.noise[:, None, None], seen[..., None, None]
        precision = np.where(shown, (np.eye(2) - doubt / noise) / noise, _inverse(doubt + noise * np.eye(2)))
        pull = (offsets - likely) / self.noise[:, None] * seen[..., None]
        without_own = np.where(
            seen[..., None], offsets - (_inverse(precision) @ pull[..., None])[..., 0], likely
        )
        return Fit(
            points,
            pose,
            seen,
            np.where(seen[..., None], offsets, likely),
            self.mean + without_own @ np.array([1, 1j]),
            precision,
            (pull * offsets).sum((1, 2)),
            np.linalg.slogdet(inner)[1] + np.log(rest) + 2 * seen @ np.log(self.noise),
        )

    def gains(self, fit: Fit) -> Floats:
        """(frames, points, landmarks): the log odds that a point is that landmark and not clutter."""
        miss = fit.points[:, :, None] - fit.expected[:, None].astype(np.complex64)
        xx, xy, _, yy = np.moveaxis(fit.precision.reshape(len(miss), 1, -1, 4), -1, 0).astype(np.float32)
        strain = xx * miss.real**2 + 2 * xy * miss.real * miss.imag + yy * miss.imag**2
        peak = np.log(np.maximum(xx * yy - xy**2, 1e-12)) / 2 + self._odds(fit)[:, None].astype(np.float32)
        tails = min(TAILS, len(self.own) / 4)
        gains: Floats = peak - (tails / 2 + 1) * np.log1p(np.abs(strain) / tails)
        return gains

    def score(self, fit: Fit) -> Floats:
        """The log odds of each whole labelling against all its points being clutter."""
        from scipy.special import gammaln

        count, half = fit.seen.sum(1), TAILS
        tails = gammaln(half + count) - gammaln(half) - count * np.log(half)
        tails -= (half + count) * np.log1p(fit.strain / 2 / half)
        scores: Floats = (self._odds(fit) * fit.seen).sum(1) - fit.log_volume / 2 + tails
        # Two matches go to fix the pose, and say nothing of its scale.
        scores -= 2 * np.log(squared(fit.pose))
        return scores

    def evidence(self, which: Ints, labels: Ints) -> Floats:
        """The log Bayes factor of each frame, so labelled, against its points being strewn at random."""
        fits = (self.fit(which[part], labels[part]) for part in self.parts(len(which)))
        scores, backward = np.concatenate([(self.score(fit), self._backward(fit)) for fit in fits], 1)
        counts = self.frames.counts[which]
        # The score takes unmatched points for rare clutter. Random frames have as many points as they like.
        strewn = counts * np.log(np.maximum(counts, 1) / self.clutter) - counts + self.clutter
        evidence: Floats = scores + np.log1p(-self.presence).sum() - strewn - self.occam.sum() / len(self.own)
        # The affine modes fit a mirror image as well as a true view.
        return np.where((labels >= 0).sum(1) > 2, np.where(backward, -np.abs(evidence), evidence), 0)

    def _backward(self, fit: Fit) -> Bools:
        """Whether each labelling lays its frame over the mean better with a reflection."""
        mean = (self.mean - (fit.seen @ self.mean / np.maximum(fit.seen.sum(1), 1))[:, None]) * fit.seen
        placed = self.mean + fit.offsets @ np.array([1, 1j])
        backward: Bools = np.abs((placed * mean).sum(1)) > 1.001 * np.abs((placed * mean.conj()).sum(1))
        return backward

    @property
    def occam(self) -> Floats:
        """Each landmark's Occam factor, in nats: its place was free to be fitted anywhere in the frame."""
        return np.log1p(AREA * len(self.own) * self.presence / (2 * np.pi * self.noise))

    def _odds(self, fit: Fit) -> Floats:
        density = self.clutter / AREA / squared(fit.pose)[:, None]
        odds: Floats = np.log(self.presence / (1 - self.presence) / density / (2 * np.pi))
        return odds

    def parts(self, count: int) -> Iterator[slice]:
        size = len(self.mean) * max(self.frames.points.shape[1], MODES)
        return batches("Fitting the shared shape", count, size)


def learn_shape(frames: Frames, labels: Ints, *, learn_modes: bool = True) -> Shape:
    """The shape of labels 0, 1, …, each of which is in two frames or more.

    Without `learn_modes` it deforms smoothly, with no regard to how these frames do.
    """
    n = len(labels)
    mean = mean_shape(frames.points, labels)
    _, _, placed, seen = aligned(frames.points, labels, mean)
    offsets, support = _as_pairs((placed - mean) * seen), seen.sum(0)
    spread = max(float(np.median(squared(placed - mean)[seen])), LEAST_NOISE)
    noise: Floats = np.full(len(mean), spread / 4)
    trust: Floats = np.ones(n)
    presence, clutter = (support + 0.5) / (n + 1), (frames.counts.sum() - support.sum() + 0.5) / n
    prior = spread * _smooth_covariance(mean)
    poses = _as_pairs(np.array([mean**0, 1j * mean**0, mean, 1j * mean])).reshape(4, -1)
    for _ in range(3):
        shares = offsets.reshape(n, -1) * np.sqrt(learn_modes * trust / (trust.sum() + PRIOR_FRAMES))[:, None]
        covariance = (
            shares.T @ shares + prior * PRIOR_FRAMES / (learn_modes * n + PRIOR_FRAMES) + poses.T @ poses
        )
        variances, axes = _leading_modes(covariance)
        deviations = np.sqrt(np.maximum(variances, 1e-12))
        modes, own = (axes * deviations).reshape(len(mean), 2, -1), shares @ axes / deviations
        shape = Shape(frames, mean, modes, own, noise, presence, clutter)
        misses: Floats = np.empty(seen.shape)
        strain: Floats = np.empty(n)
        for part in shape.parts(n):
            fit = shape.fit(np.arange(n)[part], labels[part])
            offsets[part], misses[part], strain[part] = (
                fit.offsets,
                squared(placed[part] - fit.expected),
                fit.strain,
            )
        strain /= np.maximum(2 * seen.sum(1) - 4, 1)
        trust = np.minimum(1, 2 * (np.median(strain) + 1e-9) / (strain + 1e-9)) ** 2
        noise = _noise(misses, seen)
    if rigid := rigid_structure(mean + offsets @ np.array([1, 1j]), seen, mean):
        structure, misses = rigid
        modes = np.kron(structure, np.eye(2)).reshape(len(mean), 2, 8) * np.sqrt(len(mean)) / 2
        # The mean of rigid views is one too, but for wrong matches, which this takes out of it.
        mean = structure @ (structure.T @ mean)
        noise = 2 * _noise(misses, seen)
        return Shape(frames, mean, modes, np.zeros((n, 8)), noise, presence, clutter, structure)
    return replace(shape, noise=noise)


def fair_evidence(shape: Shape, labels: Ints) -> Floats:
    """Each frame's. If coordinates outnumber frames, learnt modes fit even noise, and are left out."""
    if not shape.rigid and len(labels) < 2 * len(shape.mean):
        shape = learn_shape(shape.frames, labels, learn_modes=False)
    return shape.evidence(np.arange(len(labels)), labels)


def _leading_modes(covariance: Floats) -> tuple[Floats, Floats]:
    """The largest eigenvalues and their vectors; of a large matrix, by subspace iteration."""
    basis = np.eye(len(covariance))
    if len(covariance) > 8 * MODES:
        basis = np.random.default_rng(0).standard_normal((len(covariance), 2 * MODES))
        for _ in range(3):
            basis = np.linalg.qr(covariance @ basis)[0]
    variances, axes = np.linalg.eigh(basis.T @ covariance @ basis)
    return variances[-MODES:], basis @ axes[:, -MODES:]


def _noise(misses: Floats, seen: Bools) -> Floats:
    """Each landmark's own variance: a robust mean of its squared misses, drawn towards that of all."""
    usual = np.median(misses[seen])
    limits = 6 * np.maximum(np.nanmedian(np.where(seen, misses, np.nan), 0), usual)
    means = ((np.minimum(misses, limits) * seen).sum(0) + 5 * usual) / (seen.sum(0) + 3)
    noise: Floats = np.maximum(NOISE_SHARE * means / 2, LEAST_NOISE)
    return noise


def _smooth_covariance(mean: Complexes) -> Floats:
    """Of deformations that are affine, or move near landmarks alike."""
    return np.kron(np.exp(-squared(mean - mean[:, None]) / 2) + (mean * mean[:, None].conj()).real, np.eye(2))


def mean_shape(points: Complexes, labels: Ints) -> Complexes:
    """Generalised Procrustes analysis, grown from the frame with the most labels."""
    placed, seen = by_landmark(points, labels, labels.max() + 1)
    first = seen.sum(1).argmax()
    mean: Complexes = placed[first]
    known, settled = seen[first], 0
    while settled < 4:
        pose, shift = _poses(placed, seen & known, mean)
        overlap = (seen & known).sum(1, keepdims=True)
        weights = seen * (overlap >= 2) * overlap**2
        mean = ((placed * pose[:, None] + shift[:, None]) * weights).sum(0) / np.maximum(weights.sum(0), 1)
        settled, known = settled + (weights.any(0).sum() <= known.sum()), known | weights.any(0)
    return mean


def by_landmark(points: Complexes, labels: Ints, landmarks: int) -> tuple[Complexes, Bools]:
    point_of = np.full((len(labels), landmarks + 1), -1)
    point_of[np.arange(len(labels))[:, None], labels] = np.arange(labels.shape[1])
    return pick(points, point_of[:, :-1]).astype(complex), point_of[:, :-1] >= 0


def _poses(placed: Complexes, seen: Bools, mean: Complexes) -> tuple[Complexes, Complexes]:
    """The similarity from each frame to the mean. It equates their radii, so a bad fit cannot shrink."""
    shares = seen / np.maximum(seen.sum(1, keepdims=True), 1)
    here, there = (shares * placed).sum(1), shares @ mean
    source, target = placed - here[:, None], mean - there[:, None]
    scale = np.sqrt(((shares * squared(target)).sum(1) + 1e-6) / ((shares * squared(source)).sum(1) + 1e-6))
    pose = scale * np.exp(1j * np.angle((shares * target * source.conj()).sum(1)))
    return pose, there - pose * here


def aligned(
    points: Complexes, labels: Ints, mean: Complexes
) -> tuple[Complexes, Complexes, Complexes, Bools]:
    """The points laid over the mean, their poses, the same points in landmark order, and which are seen."""
    placed, seen = by_landmark(points, labels, len(mean))
    pose, shift = _poses(placed, seen, mean)
    moved = (points * pose[:, None] + shift[:, None]).astype(np.complex64)
    return moved, pose, placed * pose[:, None] + shift[:, None], seen


def _as_pairs(values: Complexes) -> Floats:
    return np.stack([values.real, values.imag], -1)


def _inverse(matrices: Floats) -> Floats:
    """Of symmetric 2×2 matrices."""
    determinant = matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] ** 2
    inverse: Floats = (
        matrices[..., ::-1, ::-1] * [[1, -1], [-1, 1]] / np.maximum(determinant, 1e-30)[..., None, None]
    )
    return inverse
