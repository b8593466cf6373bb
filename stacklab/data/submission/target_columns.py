"""Which of a sample's prediction columns belong to which of several targets."""

from collections.abc import Sequence
from dataclasses import replace

from stacklab.data.names import (
    count_of,
    match_names,
    normalize_name,
    quote,
    quote_list,
    unique_names,
)
from stacklab.data.submission.sample import SampleFile
from stacklab.errors import InputError


def named_targets(headings: Sequence[str], columns: Sequence[str]) -> list[str | None]:
    """For each heading the column that it names, alone or as in "Status_C" and "pred_price"."""
    same, longest_first = match_names(headings, columns), sorted(columns, key=len, reverse=True)

    def within(heading: str) -> str | None:
        key = normalize_name(heading)
        for is_part in (key.startswith, key.endswith):
            if found := [name for name in longest_first if is_part(normalize_name(name))]:
                return found[0]
        return None

    return [same.get(heading) or within(heading) for heading in headings]


def with_header(sample: SampleFile, targets: Sequence[str]) -> SampleFile:
    """The targets' files are put together by their headings, so each column needs its own."""
    if sample.header is not None:
        return sample
    _require_one_each(sample, targets)
    named = dict(zip(sample.prediction_indexes, targets, strict=True))
    ids = sample.id_names or ("id",)
    header = [
        named.get(i) or text.format(*ids, row="row") for i, text in enumerate(sample.templates)
    ]
    return replace(sample, header=unique_names(header))


def columns_by_target(
    sample: SampleFile, targets: Sequence[str], notes: list[str]
) -> dict[str, list[int]]:
    """Indexes into the sample's predictions: by name or, where none is named, in order."""
    headings = sample.prediction_names
    named = named_targets(headings, targets)
    if not any(named):
        _require_one_each(sample, targets)
        notes.append(
            f"{sample.name} does not name the targets, so its columns are taken to be "
            f"{quote_list(targets, 12)}. To change the order, pass --target."
        )
        named = list(targets)
    if None in named:
        heading = quote(headings[named.index(None)])
        raise InputError(
            f"{sample.name} asks for {heading}, which is none of the targets "
            f"({quote_list(targets)}). Add it to --target, or pass --sample none."
        )
    if lacking := [target for target in targets if target not in named]:
        raise InputError(
            f"{sample.name} has no column for {quote_list(lacking)}. "
            "Leave that out of --target, or pass --sample none."
        )
    return {target: [i for i, name in enumerate(named) if name == target] for target in targets}


def _require_one_each(sample: SampleFile, targets: Sequence[str]) -> None:
    if len(sample.predictions) != len(targets):
        raise InputError(
            f"{sample.name} has {count_of(len(sample.predictions), 'prediction column')}, which "
            f"do not name the {len(targets)} targets ({quote_list(targets)}). Check --target, or "
            "pass --sample none."
        )
