"""The members that join the first layer without training: from --oof and from --from-lab."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from stacklab.core import Array
from stacklab.data.dataset import Dataset
from stacklab.data.names import match_names, quote_list
from stacklab.data.sources import oof_names
from stacklab.data.submission.oof import read_external
from stacklab.engine.cache_keys import digest
from stacklab.engine.folds import predicted_by
from stacklab.engine.members import Member
from stacklab.errors import InputError
from stacklab.lab.artifacts import STACK, pad_with_extra_rows
from stacklab.lab.runs import Lab
from stacklab.lab.store import MemberRecord, Store
from stacklab.run.prepare import PreparedRun, hash_test_columns
from stacklab.run.saving import hash_groups

_FLOAT32_ABOVE = 20_000_000  # predictions in all --oof members together
Note = Callable[[str], None]


def load_external_members(prepared: PreparedRun, store: Store, note: Note) -> list[Member]:
    return [*_from_oof_files(prepared, store), *_from_lab(prepared, store, note)]


def without_duplicates(
    members: Sequence[Member],
    trained: Sequence[Member],
    planned: Sequence[str],
    note: Note,
    run_notes: Mapping[str, str],
) -> list[Member]:
    """Those whose predictions no other member has, each under a name of its own.

    `planned` has the labels of all the run's models, such as lgbm@2, which also names a file.
    `run_notes` has, by a stored member's key, the note of its run.
    """
    seen = {digest(member.oof): member.name for member in trained}
    names, kept = {STACK, *planned}, []
    for member in members:
        if original := seen.get(content := digest(member.oof)):
            if member.source == "outside":
                note(f"{member.name} is a duplicate of {original}, and is left out.")
            continue
        if member.optimistic:
            note(
                f"The fold column of {member.name} shows other folds than this run's, which can "
                "flatter the stack. Put those folds in the training file and pass --fold-column."
            )
        name = next(name for name in _possible_names(member, run_notes) if name not in names)
        seen[content] = name
        names.add(name)
        kept.append(replace(member, name=name))
    return kept


def _possible_names(member: Member, run_notes: Mapping[str, str]) -> Iterator[str]:
    yield member.name
    if note := "-".join(re.findall(r"\w+", run_notes.get(member.stored_as or "", "")))[:30]:
        yield f"{member.name}.{note}"
    yield from (f"{member.name}.{member.key[-length:]}" for length in count(4))


def as_read_by_0_1(data: Dataset) -> Dataset:
    """Release 0.1 read, and hashed, a category that only the test rows have as a missing value."""
    if data.test is None:
        return data
    test = data.test.copy(deep=False)
    for name in data.features.select_dtypes("category"):
        test[name] = test[name].cat.set_categories(data.features[name].cat.categories)
    return replace(data, test=test)


def _from_oof_files(prepared: PreparedRun, store: Store) -> Iterator[Member]:
    if not (folder := prepared.recipe.oof):
        return
    count, splits = len(oof_names(folder)), prepared.folds.layers[0]
    # Holdout mode and --time leave rows that no fold predicts.
    unpredicted = ~np.isin(np.arange(len(prepared.data.ids)), predicted_by(splits))
    for found in read_external(folder, prepared.data, unpredicted):
        sides = _on_the_models_scale([found.oof, found.test], prepared)
        dtype = np.float32 if sides[0].size * count > _FLOAT32_ABOVE else np.float64
        oof, *tests = ((side + 0.0).astype(dtype) for side in sides)  # adding 0 turns -0.0 into 0.0
        oof[unpredicted] = np.nan
        key, test = digest(oof, *tests), tests[0] if tests else None
        store.save_member(f"outside-{key}", MemberRecord(name=found.name), oof, test)
        yield Member(
            found.name,
            1,
            "outside",
            key,
            pad_with_extra_rows(oof, len(prepared.targets)),
            test,
            optimistic=found.has_other_folds([split.validation for split in splits]),
            stored_as=f"outside-{key}",
        )


def _on_the_models_scale(oof_and_test: list[Array | None], prepared: PreparedRun) -> list[Array]:
    """Scores on any scale, as a ranking metric allows, become probabilities in the same order."""
    objective = prepared.objective
    sides = [objective.imported(side) for side in oof_and_test if side is not None]
    if objective.learns == "regression" or not any(s.min() < 0 or s.max() > 1 for s in sides):
        return sides
    mean, deviation = sides[0].mean(), sides[0].std() or 1.0
    return [objective.problem.unlink((side - mean) / deviation) for side in sides]


def _from_lab(prepared: PreparedRun, store: Store, note: Note) -> Iterator[Member]:
    is_all_there_is = not (prepared.stack_spec.layers[0] or prepared.recipe.oof)
    keys = _stored_keys(prepared, store)
    if prepared.recipe.from_lab and not keys:
        nothing = "--from-lab found no stored model with the same ids, target and folds."
        if is_all_there_is:
            raise InputError(f"{nothing} Name some --models to train.")
        note(nothing)

    left_out, hashes_of_0_1 = [], cache(lambda: hash_test_columns(as_read_by_0_1(prepared.data)))
    sides = ["oof"] if prepared.data.test is None else ["oof", "test"]
    for key in keys:
        try:
            record, _ = Store(store.lab).member(key)  # without marking it as used by this run
            reason = _reason_to_leave_out(record, prepared, hashes_of_0_1)
            if record.extra_rows is None and _was_trained_with_extra(key, store.lab):
                reason = "was trained by release 0.1 with --extra, which could copy scored rows"
            if reason:
                left_out.append(f"The stored {record.name} {reason}, and is left out.")
                note(left_out[-1])
                continue
            _, arrays = store.member(key, *sides)
        except InputError as error:
            note(f"{error} It is left out.")
            continue
        for difference in _differences(record, prepared):
            note(f"The stored {record.name} {difference}.")
        oof, test = pad_with_extra_rows(arrays["oof"], len(prepared.targets)), arrays.get("test")
        member_key = key.removeprefix(f"{prepared.folds_key}-")
        yield Member(record.name, 1, "stored", member_key, oof, test, record.seconds, stored_as=key)
    if keys and len(left_out) == len(keys) and is_all_there_is:
        raise InputError(f"{left_out[0]} No other is left to stack: name some --models to train.")


def _stored_keys(prepared: PreparedRun, store: Store) -> Sequence[str]:
    """A recipe that repeats a run lists them. Otherwise they are all that share the folds."""
    wanted = prepared.recipe.from_lab
    available = store.members(prepared.folds_key) if wanted else []
    if not isinstance(wanted, tuple):
        return available
    if missing := [key for key in wanted if key not in available]:
        raise InputError(
            f"The lab holds no model {missing[0]} for these ids, target and folds (from-lab)."
        )
    return wanted


def _reason_to_leave_out(
    record: MemberRecord, prepared: PreparedRun, hashes_of_0_1: Callable[[], dict[str, str]]
) -> str | None:
    """Why a member with the same rows and folds would flatter this run, or spoil its file."""
    data, schema = prepared.data, record.reads or prepared.data.schema
    if unused := list(match_names(schema.kinds, data.unused)):
        return f"reads {quote_list(unused)}, which this run does not use as a feature"
    if record.extra_rows and data.groups is not None and record.apart_by != hash_groups(data):
        return "was trained on --extra rows that were not kept apart by this --group"
    hashes = hashes_of_0_1() if schema.new_is_missing else prepared.test_hashes
    if any(hashes.get(column, test) != test for column, test in record.tested_on.items()):
        return "predicted another test file"
    return None


def _was_trained_with_extra(key: str, lab: Lab) -> bool:
    """Release 0.1 says so only in the recipe of the first run that used the member."""
    for run in lab.runs():
        with suppress(OSError, InputError):
            if key in run.uses.read_text(errors="replace").split():
                return run.recipe().extra is not None
    return False


def _differences(record: MemberRecord, prepared: PreparedRun) -> Iterator[str]:
    """How the data of a member that joins was unlike this run's, which may have removed a leak."""
    kinds, stored_kinds = prepared.data.schema.kinds, record.reads.kinds if record.reads else {}
    if record.extra_rows and not prepared.recipe.extra:
        yield "was trained with --extra, which this run is not given"
    if absent := sorted(stored_kinds.keys() - kinds.keys()):
        yield f"reads {quote_list(absent)}, which this run lacks"
    hashes = {name: train for name, (train, _) in prepared.column_hashes.items()}
    common = [name for name, _ in stored_kinds.items() & kinds.items()]
    if record.tested_on and prepared.test_hashes:
        changed = [name for name in common if hashes[name] not in record.tested_on]
    else:
        changed = [name for name in common if record.made.get(name) not in (None, hashes[name])]
    if changed:
        yield f"was trained on other values of {quote_list(sorted(changed))}"
