from tests.lab.conftest import batch

__all__ = ["batch"]
