"""A finished run's scores on stdout."""

from pathlib import Path
from shlex import quote

from stacklab.cli.output import print_line, print_table
from stacklab.events import ModelResult, Result, score_notes
from stacklab.score_text import format_number, format_score, format_spread

_MAX_ROWS = 40


def print_result(result: Result, log: Path) -> None:
    if result.targets:
        _print_targets(result)
    else:
        _print_models(result)
    for remark in result.remarks():
        print_line(remark)
    print_line(f"Run {result.run}: {result.fits.summary()}.")
    if result.fits.failed:
        print_line(f"The tracebacks are in {log}.")
    if result.submission:
        print_line(f"Wrote {result.submission}.")


def _print_targets(result: Result) -> None:
    rows = []
    for name, own in result.targets.items():
        stack = own.stack
        scores = format_score(stack.score), format_spread(stack.spread)
        verdict = "" if stack.optimistic or len(own.finished_models) == 1 else stack.verdict
        remark = ", ".join(filter(None, [verdict, score_notes(stack)]))
        rows.append([name, own.metric, *scores, stack.best_single, remark])
    for metric, (mean, is_optimistic) in result.means().items():
        rows.append(["(mean)", metric, format_score(mean), "", "", "optimistic" * is_optimistic])
    print_table(["target", "metric", "stack", "spread", "best model", ""], rows, (2, 3))
    first = quote(f"{result.run}:{next(iter(result.targets))}")
    print_line(f"\nTo see one target's models: stacklab runs {first}")


def _print_models(result: Result) -> None:
    stack, models = result.stack, _most_important(result)
    header = ["model", result.metric, "spread", "seconds", "weight", ""]
    scores = format_score(stack.score), format_spread(stack.spread)
    stack_row = [f"stack ({stack.combiner})", *scores, "", "", score_notes(stack)]
    print_table(header, [stack_row, *map(_model_row, models)], align_right=range(1, 5))
    if hidden := len(result.models) - len(models):
        print(f"and {hidden} more with less weight, which --json lists")
    print_line(f"\n{result.sentence()}")
    if stack.verdict == "clear loss":
        run = f" {quote(result.run)}" * (":" in result.run)  # one target of several
        print_line(f"To submit that model: stacklab export{run} --model {quote(stack.best_single)}")


def _most_important(result: Result) -> list[ModelResult]:
    """The best single model, then any that did not finish, then the heaviest; in their order."""

    def rank(model: ModelResult) -> tuple[bool, bool, float]:
        return model.label != result.stack.best_single, model.status == "done", -(model.weight or 0)

    shown = sorted(result.models, key=rank)[:_MAX_ROWS]
    return [model for model in result.models if model in shown]


def _model_row(model: ModelResult) -> list[str]:
    return [
        model.label,
        format_score(model.score) if model.status == "done" else model.status,
        format_spread(model.spread),
        f"{model.seconds:.1f}" if model.source == "trained" else model.source,
        format_number(model.weight, ".2f"),
        score_notes(model),
    ]
