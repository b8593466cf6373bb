"""The device of the learners that use PyTorch."""

from stacklab.core import fit_resources


def supports_gpu() -> bool:
    import torch

    return bool(torch.cuda.is_available())


def torch_device() -> str:
    gpu = fit_resources.current().gpu
    return "cpu" if gpu is None else f"cuda:{gpu}"
