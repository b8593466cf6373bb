"""The notes and warnings of a run. Each function yields those that apply."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.data.checks.drift import drift
from stacklab.data.names import count_of
from stacklab.engine.executors.resources import cores
from stacklab.engine.members import NOT_CONTINUED, Member, ModelState
from stacklab.engine.tuning import INNER_FOLDS
from stacklab.events import StackResult
from stacklab.metrics.objective import Objective
from stacklab.models import portfolio
from stacklab.models.spec import ModelSpec
from stacklab.recipe import HOLDOUT_SHARE
from stacklab.run import oof_checks
from stacklab.run.prepare import PreparedRun
from stacklab.score_text import format_score


def about_recipe(prepared: PreparedRun) -> Iterator[str]:
    if prepared.data.test is None:
        yield "There is no test file, so the run gives scores alone. Pass --test FILE."
    if (jobs := prepared.recipe.jobs or 0) > cores() and not prepared.recipe.cluster:
        yield f"--jobs {jobs} is more than the {cores()} cores here, so {cores()} are used."
    uses_share = prepared.recipe.mode == "holdout" and not prepared.recipe.fold_column
    if prepared.recipe.holdout_share != HOLDOUT_SHARE and not uses_share:
        yield "--holdout-share has no effect without --mode holdout, or beside --fold-column."
    if prepared.recipe.mode == "naive":
        yield "The naive mode overfits: its scores come from the rows it was trained on."
    if prepared.stack_spec.refit and not prepared.recipe.refit:
        yield "With --time, each model is refitted on all rows to predict the test rows."
    if prepared.targets.cutoffs is not None and not _all_can_be_split(prepared):
        yield (
            "The earliest fits have too few rows for an inner split with this --gap, so they are "
            "not tuned, and may not be stopped early."
        )
    if prepared.objective.problem.relative and (zeros := int((prepared.data.target == 0).sum())):
        yield (
            f"The target is 0 in {count_of(zeros, 'row')}, where a percentage error has no value. "
            f"{prepared.objective.metric.name} leaves them out, and smape would count them."
        )
    for specs in prepared.stack_spec.layers:
        for name, spec in specs.items():
            yield from _about_model(prepared, name, spec)


def about_extras(prepared: PreparedRun) -> Iterator[str]:
    """For a budget that chooses the models."""
    if missing := portfolio.not_installed(prepared.stats):
        entry = missing[0]
        yield (
            f"Of the models that are not installed, {entry.name} is the likeliest to help on a "
            f"table of this shape. A budget will try it after: {entry.install_command}"
        )


def about_drift(prepared: PreparedRun) -> Iterator[str]:
    first = prepared.first_layer
    train = first.data.features[prepared.folds.combined]
    if first.test is not None and (found := drift(train, first.test)):
        auc, columns = found
        listed = ", ".join(columns[:6]) + (", ..." if len(columns) > 6 else "")
        has_split_column = prepared.recipe.time or prepared.recipe.group
        advice = "--drop" if has_split_column else "--drop, --time or --group"
        yield (
            f"Train and test rows are easy to tell apart (AUC {auc:.2f}), by {listed}. "
            f"The test score may differ from these: consider {advice}."
        )


def about_ended_model(prepared: PreparedRun, state: ModelState) -> Iterator[str]:
    if state.reason == NOT_CONTINUED:  # `about_cuts` names them together
        return
    if not state.member:
        outcome = "failed" if state.status == "failed" else "was skipped"
        yield f"{state.label} {outcome}. {state.reason}"
        return
    yield from _about_model(prepared, state.name, state.spec)  # a budget's were unknown before
    if state.dropped_seeds:
        asked = state.spec.seeds + state.dropped_seeds
        yield f"{state.label} has {state.spec.seeds} of its {asked} seeds. {state.reason}"
    elif state.seeds_agree:
        yield f"{state.label} predicts the same with every seed, so --seeds only costs it time."
    elif state.reason and not prepared.recipe.budget:
        yield f"{state.label} predicts without its refit. {state.reason}"


def about_oof_files(prepared: PreparedRun, members: Sequence[Member]) -> Iterator[str]:
    if not prepared.recipe.oof:
        return
    for name in oof_checks.probably_in_sample(members, prepared.evaluator):
        yield (
            f"{name} is suspiciously good: it was probably predicted in-sample, not out of "
            "fold. If so, the stack's score is too high and its submission poor."
        )
    for name in oof_checks.unlike_their_test_files(members, prepared.evaluator):
        yield (
            f"The test predictions of {name} do not look like its OOF predictions. "
            "Check that both files hold the same class, on the same scale, in the right order."
        )


def about_cuts(models: Sequence[ModelState]) -> Iterator[str]:
    if cut := [m.label for m in models if m.member and m.cuts and not m.spec.model.cut]:
        yield f"The budget cut short {', '.join(cut)}."
    if probes := [model.label for model in models if model.reason == NOT_CONTINUED]:
        yield (
            f"The budget tried {', '.join(probes)} on the first fold only, and gave the time to "
            "models that added more to the stack."
        )


def about_layers(prepared: PreparedRun, scores: Sequence[Sequence[float | None]]) -> Iterator[str]:
    """`scores` has those of each layer's members."""
    if len(scores) < len(prepared.stack_spec.layers):
        yield f"No model of layer {len(scores) + 1} finished, so the stack ends below it."
    sign = prepared.objective.metric.sign
    best = [max((sign * s for s in layer if s is not None), default=0.0) for layer in scores]
    for number, (below, above) in enumerate(pairwise(best), 2):
        if above < below:
            yield (
                f"Layer {number} does worse than layer {number - 1}: its best model scores "
                f"{format_score(sign * above)} against {format_score(sign * below)}. "
                "Try the stack without it."
            )


def about_stack(
    prepared: PreparedRun, stack: StackResult, answers: Array, first_layer: Sequence[Member]
) -> Iterator[str]:
    metric, mode = prepared.objective.metric, prepared.recipe.mode
    if stack.score is None:
        targets = prepared.targets[prepared.evaluator.scored]
        yield why_unscored(prepared.objective, targets, "the stack", answers)
    elif metric.fitted and answers.min() == answers.max():
        yield (
            "The stack scores best by giving every row the same label, so either the models "
            f"have learned little or {metric.name} rewards that."
        )
    # The naive mode, and an --oof file of other folds, have had notes of their own.
    if stack.optimistic and mode != "naive" and not any(m.optimistic for m in first_layer):
        yield f"The stack's score is optimistic. {_why_optimistic(prepared)}"


def about_answers(prepared: PreparedRun, answers: Array) -> Iterator[str]:
    never_negative = prepared.objective.task == "regression" and prepared.data.target.min() >= 0
    if never_negative and (count := int((answers < 0).sum())):
        yield (
            f"No training target is negative, and {count:,} of the predictions are. "
            "If the competition's metric is RMSLE, pass --metric rmsle."
        )


def why_unscored(objective: Objective, targets: Targets, name: str, answers: Array) -> str:
    cause = objective.why_unscored(targets, answers).rstrip(".")
    return f"{objective.metric.name} cannot score {name}: {cause}."


def about_gap(prepared: PreparedRun) -> Iterator[str]:
    targets, splits = prepared.targets, prepared.folds.layers[0]
    if targets.cutoffs is None or targets.times is None:
        return
    times = targets.times[: len(prepared.data.ids)]
    sizes = [
        int(((times >= targets.cutoff(s.validation)) & (times < times[s.validation].min())).sum())
        for s in splits
    ]
    fewest = f"{min(sizes):,} to " if min(sizes) < max(sizes) else ""
    yield f"--gap leaves out {fewest}{count_of(max(sizes), 'row')} before each validation fold."


def _all_can_be_split(prepared: PreparedRun) -> bool:
    """The folds of tuning are the widest, and so have the fewest rows before them."""
    firsts = (layer[0] for layer in prepared.folds.layers)
    return all(prepared.targets[split.train].splits(INNER_FOLDS, 0) for split in firsts)


def _about_model(prepared: PreparedRun, name: str, spec: ModelSpec) -> Iterator[str]:
    rows = max(len(split.train) for split in prepared.folds.layers[0])
    if prepared.stack_spec.refit:
        rows = len(prepared.targets)
    for limit, shortcut in spec.entry.shortcuts.items() if spec.entry else ():
        if rows > limit:
            yield f"Above {limit:,} rows, {spec.model.use} {shortcut}."
    if spec.model.tune and not spec.trials:
        yield f"{name} is not tuned: it has no open parameter. Give it a `space`."


def _why_optimistic(prepared: PreparedRun) -> str:
    if prepared.recipe.mode == "holdout":
        return (
            "Each repeat trains on rows that the others hold out, and a model as combiner can "
            "learn from that. For a clean score, use --mode cv or leave out --repeats."
        )
    if prepared.folds.nested:
        return (
            "Members from --oof or --from-lab cannot be trained again without the scored "
            "fold. For a clean score, use one layer and a built-in combiner such as auto."
        )
    return "Two groups are too few for a clean score of a later step."
