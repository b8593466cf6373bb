"""Which columns, and which of the user's code, differ between two finished runs."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from stacklab.data.names import quote, quote_list
from stacklab.errors import InputError, printable
from stacklab.lab.artifacts import RunArtifacts

_MOST_NAMES = 20
_NOTEBOOK_MODULE = re.compile(r"^notebook_[0-9a-f]{16}:")  # each edit gives an object a new one


def column_changes(a: RunArtifacts, b: RunArtifacts) -> Iterator[str]:
    """Of the features that the models were given, a sentence for each sort of change."""
    old, new = a.schema.kinds, b.schema.kinds
    before, after = _column_hashes(a), _column_hashes(b)
    same_kind = [name for name in new if old.get(name) == new[name]]
    hashed = [name for name in same_kind if name in before and name in after]
    in_train = [name for name in hashed if before[name][0] != after[name][0]]
    tested = [name for name in hashed if before[name][1] and after[name][1]]
    in_test = [n for n in tested if before[n][1] != after[n][1] and before[n][0] == after[n][0]]
    lists = {
        "Columns added": [f"{quote(name)} ({new[name]})" for name in new if name not in old],
        "Columns removed": [quote(name) for name in old if name not in new],
        "Columns of another kind": [
            f"{quote(n)} ({old[n]} to {new[n]})" for n in new if old.get(n, new[n]) != new[n]
        ],
        "Columns with other values": list(map(quote, in_train)),
        "Columns with other values in the test rows alone": list(map(quote, in_test)),
    }
    for heading, items in lists.items():
        if items:
            yield f"{heading}: {quote_list(items, _MOST_NAMES, show=str)}."
    if len(hashed) < len(same_kind):
        yield "The columns' values are not compared, since a run of release 0.1 kept no hashes."


def code_changes(a: RunArtifacts, b: RunArtifacts) -> Iterator[str]:
    """Of the code that both name. Their recipes show what only one of them does."""
    old, new, heading = a.manifest.definitions, b.manifest.definitions, "Code edited"
    if old is None or new is None:  # release 0.1 hashed whole modules
        old, new, heading = _module_hashes(a), _module_hashes(b), "Code whose module was edited"
    before, after = _by_name(old), _by_name(new)
    edited = [name for name in after if before.get(name, after[name]) != after[name]]
    roles = _roles(b)
    if listed := [printable(f"{name} ({roles.get(name, 'a model')})") for name in edited]:
        yield f"{heading}: {quote_list(listed, _MOST_NAMES, show=str)}."


def _column_hashes(run: RunArtifacts) -> Mapping[str, tuple[str, str]]:
    """Release 0.1 kept them with each trained member, if the run had a test file."""
    if run.manifest.definitions is not None:
        return run.manifest.columns
    with suppress(InputError):  # a member is damaged
        for model in run.result.models:
            record = run.records[0].get(model.label)
            if record and model.source == "trained" and record.tested_on:
                hashes = zip(run.schema.kinds, record.tested_on, strict=False)
                return {name: (train, "") for name, train in hashes}
    return {}


def _module_hashes(run: RunArtifacts) -> dict[str, str]:
    sources = dict(run.manifest.sources)
    with suppress(InputError):
        for layer in run.records:
            for record in layer.values():
                sources |= record.sources
    return {name: fingerprint.partition(" +")[0] for name, fingerprint in sources.items()}


def _by_name(fingerprints: Mapping[str, str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for reference, fingerprint in fingerprints.items():
        name = _NOTEBOOK_MODULE.sub("", reference)
        found.setdefault(name, set()).add(fingerprint if name == reference else reference)
    return found


def _roles(run: RunArtifacts) -> dict[str, str]:
    recipe = run.recipe
    features = [*(recipe.features or "").split(","), *(m.features for m in recipe.model.values())]
    roles = {name.strip(): "features" for name in features if name}
    roles[run.manifest.metric] = "the metric"
    return {_NOTEBOOK_MODULE.sub("", reference): role for reference, role in roles.items()}
