"""TabM (Gorishniy et al., 2025): several networks that share most weights, and train as one.

Each checkpoint unfolds them into plain arrays, so predicting needs no PyTorch.
"""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.models.catalogue.smooth import mlp_batch_size
from stacklab.models.learners.arrays import ArrayPredictor, MeanNetwork, Network
from stacklab.models.learners.base import Checkpoint, FitInputs, Predictor
from stacklab.models.learners.estimator import RescaledPredictor
from stacklab.models.learners.torch_device import supports_gpu as supports_gpu
from stacklab.models.learners.torch_device import torch_device
from stacklab.models.preprocess.encoder import ENCODING_PARAMS

_FIXED_EPOCHS = 30  # without early stopping, where the recipe gives no max_iter
_ARCHITECTURE = {"k": 8, "n_blocks": 2, "d_block": 128, "dropout": 0.0}  # TabM's own arguments
_TRAINING = ("learning_rate", "weight_decay", "batch_size", "max_iter", "n_iter_no_change")
_OUTPUTS = {"regression": "identity", "binary": "logistic", "multiclass": "softmax"}


def parameters(problem: ProblemType) -> Collection[str]:
    return [*_ARCHITECTURE, *_TRAINING, *ENCODING_PARAMS]


def default_params(inputs: FitInputs) -> dict[str, Any]:
    rows = len(inputs.targets)
    return {
        **_ARCHITECTURE,
        "learning_rate": 0.005,
        "weight_decay": min(300 / rows, 0.5),
        "batch_size": mlp_batch_size(rows),
        "max_iter": _FIXED_EPOCHS if inputs.validation is None else 300,
        "n_iter_no_change": 8 if rows < 5_000 else 4,
    }


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    import torch
    from tabm import TabM

    targets, problem, (rows, width) = inputs.targets, inputs.problem, inputs.matrix.shape
    params = default_params(inputs) | inputs.params
    torch.set_num_threads(1)
    torch.manual_seed(inputs.seed)
    architecture = {name: params[name] for name in _ARCHITECTURE}
    network = TabM.make(n_num_features=width, d_out=problem.outputs, **architecture)
    network.to(device := torch_device())
    rate, decay = params["learning_rate"], params["weight_decay"]
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)
    centre, spread = 0.0, 1.0
    if problem.task == "regression":
        centre, spread = float(targets.average(targets.target)), float(targets.target.std()) or 1.0
    right = (problem.one_hot(targets.target).reshape(rows, 1, -1) - centre) / spread
    matrix, right, weights = (
        torch.as_tensor(each, dtype=torch.float32, device=device)
        for each in (inputs.matrix, right, targets.scaled_weights)
    )
    average: dict[str, Any] = {name: v.clone() for name, v in network.state_dict().items()}
    updates = 0
    for epoch in range(1, (inputs.rounds or params["max_iter"]) + 1):
        for batch in torch.randperm(rows).to(device).split(params["batch_size"]):
            optimiser.zero_grad()
            losses = _losses(network(matrix[batch]), right[batch], problem)
            (losses.mean(dim=1) * weights[batch]).mean().backward()
            optimiser.step()
            updates += 1
            for name, value in network.state_dict().items():
                average[name].lerp_(value, 6 / (updates + 5))  # mostly of the last sixth
        arrays = {name: value.cpu().numpy() for name, value in average.items()}
        members = MeanNetwork([_member(arrays, i, params, problem) for i in range(params["k"])])
        model: Predictor = ArrayPredictor(members, problem, np.arange(problem.classes))
        if problem.task == "regression":
            model = RescaledPredictor(model, centre, spread)
        yield Checkpoint(epoch, model, patience=params["n_iter_no_change"])


def _losses(scores: Any, right: Any, problem: ProblemType) -> Any:
    """By row and member. Each member has a loss of its own, which keeps them apart."""
    from torch.nn.functional import softplus

    if problem.task == "regression":
        return ((scores - right) ** 2)[..., 0]
    if problem.task == "binary":
        return (softplus(scores) - scores * right)[..., 0]
    return -(scores.log_softmax(dim=2) * right).sum(dim=2)


def _member(
    arrays: dict[str, Array], index: int, params: dict[str, Any], problem: ProblemType
) -> Network:
    """A member scales the inputs of each shared layer by `r`, and its outputs by `s`."""
    weights, biases = [], []
    for block in range(params["n_blocks"]):
        shared, r, s, bias = (
            arrays[f"backbone.blocks.{block}.0.{name}"] for name in ("weight", "r", "s", "bias")
        )
        weights.append(r[index][:, None] * shared.T * s[index])
        biases.append(bias[index].copy())
    weights.append(arrays["output.weight"][index].copy())
    biases.append(arrays["output.bias"][index].copy())
    return Network(weights, biases, ["relu"] * params["n_blocks"] + [_OUTPUTS[problem.task]])
