"""TabICL (Qu et al., 2025): a pretrained network that reads the training rows as its context."""

from collections.abc import Collection, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from stacklab.core import Array
from stacklab.core.targets import ProblemType
from stacklab.errors import RunError
from stacklab.files import content_hash
from stacklab.models.catalogue.pretrained import TABICL_ROWS
from stacklab.models.learners.base import Checkpoint, FitInputs, Predictor
from stacklab.models.learners.estimator import fit_estimator
from stacklab.models.learners.torch_device import supports_gpu as supports_gpu
from stacklab.models.learners.torch_device import torch_device

_DEFAULTS = {"n_estimators": 4, "n_jobs": 1}
_SET_HERE = ("model_path", "allow_auto_download")


@dataclass(frozen=True)
class TabICLPredictor:
    """Nothing is trained. It holds the training rows, and loads the weights when it needs them."""

    context: FitInputs
    file: Path | None  # of the weights, unless they are the hub's
    file_hash: str

    def __call__(self, matrix: Array) -> Array:
        return self._loaded(matrix)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}

    @cached_property
    def _loaded(self) -> Predictor:
        from huggingface_hub.errors import LocalEntryNotFoundError

        if self.file and not (self.file.is_file() and content_hash(self.file) == self.file_hash):
            raise RunError(f"tabicl's weights in {self.file} are gone or have changed.")
        params = _DEFAULTS | {"random_state": self.context.seed, "device": torch_device()}
        params |= self.context.params
        estimator = _estimator_class(self.context.problem)(model_path=self.file, **params)
        try:
            with redirect_stdout(StringIO()):  # it announces a download
                return fit_estimator(estimator, self.context)
        except LocalEntryNotFoundError as error:
            raise RunError(
                "tabicl's weights could not be downloaded from the Hugging Face Hub. Get them "
                "from jingang/TabICL, and name their folder in the parameter `checkpoint`."
            ) from error


def parameters(problem: ProblemType) -> Collection[str]:
    own = _estimator_class(problem)().get_params()
    return [*(name for name in own if name not in _SET_HERE), "checkpoint"]


def default_params(inputs: FitInputs) -> dict[str, Any]:
    return _DEFAULTS


def steps(inputs: FitInputs) -> Iterator[Checkpoint]:
    sample, params, file = inputs.sampled(TABICL_ROWS), dict(inputs.params), None
    if "checkpoint" in params:
        file = Path(params.pop("checkpoint")).expanduser().resolve()
        if file.is_dir():  # as the hub names the files
            file /= _estimator_class(inputs.problem)(**params).checkpoint_version
        if not file.is_file():
            raise RunError(f"Its checkpoint has no file {file}.")
        if not is_zipfile(file):  # PyTorch's own message would advise an unsafe way to load it
            raise RunError(f"Its checkpoint {file} is not a file of PyTorch weights.")
    context = FitInputs(sample.matrix, sample.targets, inputs.problem, params, inputs.seed, [])
    yield Checkpoint(1, TabICLPredictor(context, file, content_hash(file) if file else ""))


def _estimator_class(problem: ProblemType) -> Any:
    from tabicl import TabICLClassifier, TabICLRegressor

    return TabICLClassifier if problem.has_classes else TabICLRegressor
