"""Counting the GPUs that a run may use. The driver heeds CUDA_VISIBLE_DEVICES."""

import ctypes

from stacklab.errors import InputError


def count() -> int:
    try:
        driver, found = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    except OSError:
        return 0
    has_failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(found))
    return 0 if has_failed else found.value


def require(wanted: int) -> None:
    if wanted and (found := count()) < wanted:
        raise InputError(
            f"--gpus {wanted} needs more than the {found} that NVIDIA's driver shows here. "
            f"Check nvidia-smi and CUDA_VISIBLE_DEVICES, or pass --gpus {found}."
        )
