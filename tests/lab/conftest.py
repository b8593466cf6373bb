import pytest


@pytest.fixture
def batch(stacklab, make_folder):
    """Run the folder `data` on three folds, and return the JSON. Tests may write it anew."""
    make_folder()

    def run(flags="", models="linear"):
        chosen = ["--models", models] if models else []
        return stacklab("data", "--batch", "--json", "--folds=3", *chosen, *flags.split()).json

    return run
