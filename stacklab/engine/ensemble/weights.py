"""The `auto` combiner: non-negative weights, shrunk toward the mean of the good members.

Values get least squares, or least absolute error. Classes get a softmax over the members' log
probabilities and their plain probabilities, which leaves the choice of scale to the data and
calibrates the result.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from stacklab.core import Array
from stacklab.core.targets import ProblemType, Targets
from stacklab.engine.meta_features import MetaFeatures

_MOST_MEMBERS = 32  # for classes, least squares first picks so many
_MOST_CELLS = 8_000_000  # and rows are sampled down to so many numbers
_MOST_OFFSETS = 12  # up to so many classes each get an offset
_SUM_PENALTY = 200.0  # how firmly the weights of values are held to a sum of 1
_LEAST_GAIN = 3.0  # in log likelihood: what fitted weights must gain over the prior ones
_SLOPE = 4.0  # a probability times this moves as its log odds do near one half


@dataclass(frozen=True)
class WeightedAverage:
    weights: Array
    offset: float = 0.0

    @property
    def shares(self) -> Array:
        return np.asarray(self.weights / (self.weights.sum() or 1))

    def __call__(self, inputs: MetaFeatures) -> Array:
        total = sum(self.weights[m] * inputs.member(m) for m in np.flatnonzero(self.weights))
        return np.asarray(total + np.full_like(inputs.member(0), self.offset))


@dataclass(frozen=True)
class SoftmaxBlend:
    on_logs: Array
    on_plain: Array
    offsets: Array
    problem: ProblemType

    @property
    def shares(self) -> Array:
        return WeightedAverage(self.on_logs + self.on_plain).shares

    def __call__(self, inputs: MetaFeatures) -> Array:
        scores = np.zeros_like(inputs.member(0)) + self.offsets
        for index in np.flatnonzero(self.shares):
            probabilities = inputs.member(index)
            scores += self.on_logs[index] * self.problem.link(probabilities)
            scores += self.on_plain[index] * _plain(probabilities)
        return self.problem.unlink(scores)


def shrunk_weights(
    inputs: MetaFeatures, targets: Targets, problem: ProblemType
) -> WeightedAverage | SoftmaxBlend:
    """Fitted weights, if they gain more over the prior ones than chance would."""
    if len(inputs) == 1:
        return WeightedAverage(np.ones(1))
    targets = problem.weighted(targets)
    fitted = _linear if problem.task == "regression" else _softmax
    prior = _prior_weights(inputs, targets, problem)
    blends = [_mean(prior, problem), fitted(inputs, targets, problem)]
    losses = np.array([_total_loss(blend(inputs), targets, problem) for blend in blends])
    if problem.task == "regression":  # as log likelihoods, which a log loss is already
        losses = np.log(losses + 1e-300) * len(targets) / (1 if problem.absolute else 2)
    return blends[int(losses[0] - losses[1] > _LEAST_GAIN)]


def _total_loss(predicted: Array, targets: Targets, problem: ProblemType) -> float:
    return float(targets.scaled_weights @ problem.losses(targets.target, predicted))


def _linear(inputs: MetaFeatures, targets: Targets, problem: ProblemType) -> WeightedAverage:
    prior = _prior_weights(inputs, targets, problem)
    weights = targets.scaled_weights
    blend = least_squares(inputs, targets.target, weights, prior)
    if not problem.absolute:
        return blend
    for _ in range(8):  # iteratively reweighted, toward the least absolute error
        reweighted = problem.reweighted(weights, targets.target - blend(inputs))
        blend = least_squares(inputs, targets.target, reweighted, prior)
    return WeightedAverage(blend.weights, blend.offset + problem.best_shift(targets, blend(inputs)))


def _prior_precision(members: int) -> float:
    """One over the variance that a weight is expected to have before any row is seen."""
    return float(14 * np.sqrt(members))


def _prior_weights(inputs: MetaFeatures, targets: Targets, problem: ProblemType) -> Array:
    """What the weights shrink toward: the mean of the members that are not clearly behind."""
    sampled = np.arange(0, len(targets), targets.target.size * len(inputs) // 2_000_000 + 1)
    target, weights = targets.target[sampled], targets[sampled].scaled_weights
    losses = np.array([problem.losses(target, member) * weights for member in inputs[sampled]])
    behind = losses - losses[losses.mean(axis=1).argmin()]
    z_scores = behind.mean(axis=1) * np.sqrt(len(target)) / (behind.std(axis=1) + 1e-100)
    odds = np.where(z_scores < 4, np.exp(-(np.minimum(z_scores, 4) ** 2) / 4), 0)
    return np.asarray(odds / odds.sum())


def _mean(weights: Array, problem: ProblemType) -> WeightedAverage | SoftmaxBlend:
    if problem.task == "regression":
        return WeightedAverage(weights)
    return SoftmaxBlend(weights, np.zeros_like(weights), np.zeros(1), problem)


def least_squares(
    inputs: MetaFeatures, one_hot: Array, scaled_weights: Array, prior: Array | None = None
) -> WeightedAverage:
    """`one_hot` holds the right predictions. Sums run over errors, which keeps them precise."""
    count, width = len(inputs), one_hot[0].size
    centre = float(np.average(one_hot.reshape(len(one_hot), -1).mean(1), weights=scaled_weights))
    moments, sums = np.zeros((count + 1, count + 1)), np.zeros(count + 1)
    chunks = np.array_split(np.arange(len(one_hot)), one_hot.size * count // _MOST_CELLS + 1)
    for chunk in chunks:
        right, root = one_hot[chunk].ravel(), np.sqrt(scaled_weights[chunk]).repeat(width)
        block = np.array([*(member.ravel() - right for member in inputs[chunk]), right - centre])
        block *= root
        moments += block @ block.T
        sums += block @ root
    total = scaled_weights.sum() * width
    moments -= np.outer(sums, sums) / total
    noise = max(moments.diagonal()[:-1].min(), 1e-12 * moments.trace(), 1e-300) / len(one_hot)
    errors, across, spread = moments[:-1, :-1], moments[:-1, -1], moments[-1, -1]
    penalty = _prior_precision(count) * noise
    shared = spread + _SUM_PENALTY * noise
    gram = errors + across + across[:, None] + shared + penalty * np.eye(count)
    expected = np.full(count, 1 / count) if prior is None else prior
    weights = _non_negative(gram, across + shared + penalty * expected)
    means = sums / total
    offset = (centre + means[-1]) * (1 - weights.sum()) - weights @ means[:-1]
    return WeightedAverage(weights, float(offset))


def _non_negative(gram: Array, linear: Array) -> Array:
    """The x >= 0 that minimises x'(gram)x/2 - (linear)'x."""
    scale = gram.diagonal().max()
    root = cholesky(gram / scale + 1e-13 * np.eye(len(gram)))
    target = solve_triangular(root, linear / scale, trans="T")
    return np.asarray(nnls(root, target, maxiter=50 * len(gram))[0])


def _plain(probabilities: Array) -> Array:
    return _SLOPE * (probabilities - 0.5 if probabilities.ndim == 1 else probabilities / 2)


def _softmax(inputs: MetaFeatures, targets: Targets, problem: ProblemType) -> SoftmaxBlend:
    kept = np.arange(len(inputs))
    if len(inputs) > _MOST_MEMBERS:
        one_hot = problem.one_hot(targets.target)
        rough = least_squares(inputs, one_hot, targets.scaled_weights).weights
        kept = np.sort(np.argsort(-rough, kind="stable")[:_MOST_MEMBERS])
        kept = kept[(rough[kept] > 0) | (not rough.any())]
    count, width = len(kept), problem.classes if problem.task == "multiclass" else 1
    offsets = width if width <= _MOST_OFFSETS else 0
    most = max(_MOST_CELLS // (width * (2 * count + offsets)), 2000)
    sampled = np.sort(np.random.default_rng(0).permutation(len(targets))[:most])
    members, targets = list(inputs.only(kept)[sampled]), targets[sampled]
    offset_terms = [np.broadcast_to(one, (len(targets), width)) for one in np.eye(width)[:offsets]]
    terms = [*map(problem.link, members), *map(_plain, members), *offset_terms]
    prior_on_logs = _prior_weights(MetaFeatures(members), targets, problem)
    prior = np.r_[prior_on_logs, np.zeros(count + offsets)]
    precision = np.r_[np.full(2 * count, _prior_precision(count)), np.full(offsets, 30.0)]
    # Where the members are nearly always right, few rows have any say, and so must count for more.
    lowest_loss = min(_total_loss(member, targets, problem) for member in members) / len(targets)
    precision *= np.clip(2 * lowest_loss, 0.3, 1) ** 1.5
    lowest = np.r_[np.zeros(2 * count), np.full(offsets, -50.0)]
    features = np.array([term.reshape(len(targets), width) for term in terms])
    found = _newton(features, targets, problem, prior, precision, lowest)
    on_logs, on_plain = np.zeros((2, len(inputs)))
    on_logs[kept], on_plain[kept] = found[:count], found[count : 2 * count]
    return SoftmaxBlend(on_logs, on_plain, found[2 * count :] if offsets else np.zeros(1), problem)


def _newton(
    features: Array,
    targets: Targets,
    problem: ProblemType,
    prior: Array,
    precision: Array,
    lowest: Array,
) -> Array:
    """Penalised log loss, as a series of bounded least-squares problems."""
    flat, scaled_weights = features.reshape(len(features), -1), targets.scaled_weights
    one_hot = problem.one_hot(targets.target).reshape(features.shape[1:])

    def loss_at(weights: Array) -> tuple[float, Array]:
        probabilities = problem.unlink((weights @ flat).reshape(len(targets), *problem.shape))
        penalty = precision @ (weights - prior) ** 2 / 2
        loss = _total_loss(probabilities, targets, problem) + penalty
        return loss, probabilities.reshape(one_hot.shape)

    weights = prior
    loss, probabilities = loss_at(weights)
    for _ in range(30):
        residuals = (probabilities - one_hot) * scaled_weights[:, None]
        gradient = flat @ residuals.ravel() + precision * (weights - prior)
        if problem.task == "binary":
            scaled = flat * np.sqrt(scaled_weights * (probabilities * (1 - probabilities)).ravel())
        else:
            centred = features - np.einsum("frc,rc->fr", features, probabilities)[..., None]
            root_weights = np.sqrt(probabilities * scaled_weights[:, None])
            scaled = (centred * root_weights).reshape(flat.shape)
        hessian = scaled @ scaled.T + np.diag(precision)
        move = _non_negative(hessian, hessian @ (weights - lowest) - gradient) + lowest - weights
        for length in 0.5 ** np.arange(12):
            new_loss, new_probabilities = loss_at(weights + length * move)
            if new_loss < loss:
                break
        else:
            break
        weights, gain = weights + length * move, loss - new_loss
        loss, probabilities = new_loss, new_probabilities
        if gain < 0.01:
            break
    return np.maximum(weights, lowest)
