"""The predictor file. docs/predictor-file.md describes its format."""

from stacklab.predictor.file.archive import is_predictor_file
from stacklab.predictor.file.loading import load, load_predictor
from stacklab.predictor.file.saving import save_predictor, save_targets

__all__ = ["is_predictor_file", "load", "load_predictor", "save_predictor", "save_targets"]
