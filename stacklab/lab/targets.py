"""A run of several targets keeps a whole run for each of them, in its folder `targets`."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from stacklab import files
from stacklab.data.submission.joint_format import JointFormat
from stacklab.errors import InputError
from stacklab.lab.runs import Annotations, Lab, RunFolder
from stacklab.recipe import Recipe
from stacklab.recipe.targets import target_named


@dataclass(frozen=True)
class TargetFolder(RunFolder):
    """One target's run. Its process, its log and its claims on the lab are the whole run's."""

    whole: RunFolder
    target: str

    @classmethod
    def of(cls, whole: RunFolder, index: int, target: str) -> "TargetFolder":
        return cls(whole.folder / "targets" / str(index + 1), whole, target)

    @property
    def id(self) -> str:
        return f"{self.whole.id}:{self.target}"

    @property
    def lab(self) -> Lab:
        return self.whole.lab

    @property
    def log(self) -> Path:
        return self.whole.log

    @property
    def uses(self) -> Path:
        return self.whole.uses

    @property
    def started(self) -> datetime:
        return self.whole.started

    def annotations(self) -> Annotations:
        return self.whole.annotations()

    def save_annotations(self, annotations: Annotations) -> None:
        self.whole.save_annotations(annotations)

    def alive(self) -> bool:
        return self.whole.alive()

    def stop_requests(self) -> set[str]:
        return super().stop_requests() | self.whole.stop_requests()

    def create(self, recipe: Recipe) -> None:
        files.write(self.folder / "recipe.toml", recipe.to_toml())


def save_joint_format(run: RunFolder, form: JointFormat) -> None:
    files.write(run.folder / "targets.json", form.model_dump_json())


def joint_format(run: RunFolder) -> JointFormat:
    path = run.folder / "targets.json"
    try:
        return JointFormat.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        raise InputError(
            f"{path} is missing or damaged. Run it again: the stored fits are reused."
        ) from None


def target_runs(run: RunFolder) -> dict[str, TargetFolder]:
    """By target. A run of one target has none."""
    if not (run.folder / "targets").is_dir():
        return {}
    names = joint_format(run).targets
    return {name: TargetFolder.of(run, index, name) for index, name in enumerate(names)}


def finished_targets(run: RunFolder) -> dict[str, TargetFolder]:
    """As `target_runs`, for what needs all of them."""
    if (runs := target_runs(run)) and run.state() != "finished":
        raise InputError(f"The run {run.id} has not finished, so it has no results.")
    return runs


def find_run(lab: Lab, name: str) -> RunFolder:
    """As `Lab.find`, and one target's run by a name such as "last:price"."""
    run_name, is_of_target, target = name.partition(":")
    run = lab.find(run_name)
    if not is_of_target:
        return run
    if not (runs := target_runs(run)):
        raise InputError(f"The run {run.id} has one target, so name it without {':' + target!r}.")
    return runs[target_named(target, list(runs))]
