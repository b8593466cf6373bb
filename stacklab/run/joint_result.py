"""The result of a run of several targets, from theirs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from stacklab.events import FitCounts, ModelResult, Result, Score, StackResult, mean_of


def joint_result(
    run: str, targets: Mapping[str, Result], submission: str | None, seconds: float
) -> Result:
    """Its scores are means over the targets, if these share a metric."""
    results = list(targets.values())
    metrics = list(dict.fromkeys(result.metric for result in results))
    fits = sum((Counter(dict(result.fits)) for result in results), Counter[str]())
    tests = [result.test for result in results if result.test]
    return Result(
        run=run,
        task=_task({result.task for result in results}),
        metric=",".join(metrics),
        models=_shared_models(results, has_mean=len(metrics) == 1),
        stack=_stack([result.stack for result in results], has_mean=len(metrics) == 1),
        fits=FitCounts(**fits),
        submission=submission,
        notes=_notes(targets),
        seconds=seconds,
        combined=[],
        test=Score.mean(tests) if len(metrics) == 1 and len(tests) == len(results) else None,
        targets={n: r.model_copy(update={"submission": None}) for n, r in targets.items()},
    )


def _task(tasks: set[str]) -> str:
    names = {"binary": "multilabel", "regression": "multioutput"}
    return names.get(min(tasks), "mixed") if len(tasks) == 1 else "mixed"


def _stack(stacks: Sequence[StackResult], *, has_mean: bool) -> StackResult:
    verdict = f"the mean of {len(stacks)} targets"
    if not has_mean:
        verdict = "no mean, since the targets have different metrics"
    return StackResult(
        combiner=",".join(dict.fromkeys(stack.combiner for stack in stacks)),
        score=mean_of([stack.score for stack in stacks]) if has_mean else None,
        best_single="",
        gain=None,
        gain_interval=None,
        verdict=next((stack.verdict for stack in stacks if stack.is_naive), verdict),
        optimistic=any(stack.optimistic for stack in stacks),
    )


def _shared_models(results: Sequence[Result], *, has_mean: bool) -> list[ModelResult]:
    """Those that finished for every target."""
    by_label = [{model.label: model for model in result.finished_models} for result in results]
    shared = []
    for label, first in by_label[0].items():
        if len(models := [each[label] for each in by_label if label in each]) < len(results):
            continue
        weights = [model.weight for model in models if model.weight is not None]
        shared.append(
            ModelResult(
                name=first.name,
                layer=first.layer,
                status="done",
                score=mean_of([model.score for model in models]) if has_mean else None,
                seconds=sum(model.seconds for model in models),
                weight=fmean(weights) if len(weights) == len(models) else None,
                source=first.source,
                optimistic=any(model.optimistic for model in models),
            )
        )
    return shared


def _notes(targets: Mapping[str, Result]) -> list[str]:
    """A note that not all of the targets have names its own."""
    counts = Counter(note for result in targets.values() for note in result.notes)
    notes = (
        note if counts[note] == len(targets) else f"{name}: {note}"
        for name, result in targets.items()
        for note in result.notes
    )
    return list(dict.fromkeys(notes))
