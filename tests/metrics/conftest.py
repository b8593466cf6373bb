from tests.engine.conftest import run, write_folder

__all__ = ["run", "write_folder"]
