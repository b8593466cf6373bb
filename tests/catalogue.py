"""Which models of the catalogue the tests can train here."""

import pytest

from stacklab.models.catalogue import entry_of


def can_train(name):
    """A pretrained model would need its weights. tests/engine/test_tabicl.py makes some."""
    return ":" in name or (entry_of(name).installed() and not entry_of(name).checkpoint)


def skip_unless_trainable(name):
    if not can_train(name):
        pytest.skip(f"{name} is not installed, or needs weights")
