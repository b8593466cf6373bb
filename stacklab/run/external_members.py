"""The members that join the first layer without training: from --oof and from --from-lab."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.data.dataset import Dataset
from stacklab.data.names import match_names, quote_list
from stacklab.data.sources import oof_names
from stacklab.data.submission.oof import read_external
from stacklab.engine.cache_keys import column_hash, digest
from stacklab.engine.folds import predicted_by
from stacklab.engine.members import Member
from stacklab.errors import InputError
from stacklab.lab.artifacts import pad_with_extra_rows
from stacklab.lab.store import MemberRecord, Store
from stacklab.run.prepare import PreparedRun
from stacklab.run.save_member import apart_by

_FLOAT32_ABOVE = 20_000_000  # numbers in all outside members together
Note = Callable[[str], None]


def outside_members(prepared: PreparedRun, store: Store) -> Iterator[Member]:
    if not (folder := prepared.recipe.oof):
        return
    count, objective = len(oof_names(folder)), prepared.objective
    # Holdout mode and --time leave rows that no fold predicts.
    unread = ~np.isin(np.arange(len(prepared.data.ids)), predicted_by(prepared.folds.layers[0]))
    for found in read_external(folder, prepared.data, unread):
        sides = [objective.imported(side) for side in (found.oof, found.test) if side is not None]
        if objective.learns != "regression" and any(s.min() < 0 or s.max() > 1 for s in sides):
            sides = _as_probabilities(sides, prepared)
        kind = np.float32 if sides[0].size * count > _FLOAT32_ABOVE else np.float64
        oof, *test = ((side + 0.0).astype(kind) for side in sides)
        oof[unread] = np.nan
        key = f"outside-{digest(oof, *test)}"
        store.save_member(key, MemberRecord(name=found.name), oof, test[0] if test else None)
        whole = pad_with_extra_rows(oof, len(prepared.sample.targets))
        member = Member(found.name, 1, "outside", key, whole, test[0] if test else None)
        held = [split.validation for split in prepared.folds.layers[0]]
        yield replace(member, optimistic=found.has_other_folds(held))


def _as_probabilities(sides: list[Array], prepared: PreparedRun) -> list[Array]:
    """Scores on any scale, as a ranking metric allows, keep their order."""
    centre, spread = sides[0].mean(), sides[0].std() or 1.0
    return [prepared.objective.problem.unlink((side - centre) / spread) for side in sides]


def stored_members(prepared: PreparedRun, store: Store, note: Note) -> Iterator[Member]:
    wanted, held = prepared.recipe.from_lab, store.members(prepared.basis)
    if not wanted:
        return
    if isinstance(wanted, tuple):
        if missing := [key for key in wanted if key not in held]:
            raise InputError(
                f"The lab holds no model {missing[0]} for these ids, target and folds (from-lab)."
            )
        held = list(wanted)
    elif not held:
        nothing = "--from-lab found no stored model with the same ids, target and folds."
        if not (prepared.names[0] or prepared.recipe.oof):
            raise InputError(f"{nothing} Name some --models to train.")
        note(nothing)
    left_out, old_hashes = [], cache(lambda: _hashes_of_0_1(prepared))
    for key in held:
        try:
            record = replace(store, run=None).member(key)[0]  # the run needs only those that join
            if objection := _objection(record, prepared, old_hashes):
                left_out.append(f"The stored {record.name} {objection}, and is left out.")
                note(left_out[-1])
                continue
            arrays = store.member(key, "oof", *(() if prepared.data.test is None else ("test",)))[1]
        except InputError as error:
            note(f"{error} It is left out.")
            continue
        if record.extra_rows and not prepared.recipe.extra:
            note(f"The stored {record.name} was trained with --extra, which this run is not given.")
        if record.reads and (
            absent := record.reads.kinds.keys() - prepared.data.schema.kinds.keys()
        ):
            columns = quote_list(sorted(absent))
            note(f"The stored {record.name} reads {columns}, which this run lacks.")
        if reworked := _reworked(record, prepared):
            note(f"The stored {record.name} was trained on other values of {quote_list(reworked)}.")
        oof = pad_with_extra_rows(arrays["oof"], len(prepared.sample.targets))
        yield Member(record.name, 1, "stored", key, oof, arrays.get("test"), record.seconds)
    if held and len(left_out) == len(held) and not (prepared.names[0] or prepared.recipe.oof):
        raise InputError(f"{left_out[0]} No other is left to stack: name some --models to train.")


def _objection(
    record: MemberRecord, prepared: PreparedRun, old_hashes: Callable[[], dict[str, str]]
) -> str | None:
    """Why a member with the same rows and folds would flatter this run, or spoil its file."""
    data, reads = prepared.data, record.reads or prepared.data.schema
    if unread := list(match_names(reads.kinds, data.unused)):
        return f"reads {quote_list(unread)}, which this run does not use as a feature"
    if record.extra_rows and data.groups is not None and record.apart_by != apart_by(data):
        return "was trained on --extra rows that were not kept apart by this --group"
    hashes = old_hashes() if reads.new_is_missing else prepared.test_columns
    if any(hashes.get(own, then) != then for own, then in record.tested_on.items()):
        return "predicted another test file"
    return None


def _reworked(record: MemberRecord, prepared: PreparedRun) -> list[str]:
    """The columns that a member reads and that have changed since, perhaps to mend a leak."""
    if not (record.reads and record.tested_on):
        return []
    hashes = dict(zip(prepared.data.features, prepared.test_columns, strict=True))
    kinds = record.reads.kinds.items() & prepared.data.schema.kinds.items()
    return sorted(name for name, _ in kinds if hashes[name] not in record.tested_on)


def _hashes_of_0_1(prepared: PreparedRun) -> dict[str, str]:
    if (test := new_as_missing(prepared.data)) is None:
        return {}
    train = prepared.data.features[: len(prepared.data.ids)]
    return {column_hash(train[name]): column_hash(test[name]) for name in train}


def new_as_missing(data: Dataset) -> pd.DataFrame | None:
    """The test rows as release 0.1 read and hashed them: without the categories of their own."""
    if (test := data.test) is None:
        return None
    test = test.copy(deep=False)
    for name in data.features.select_dtypes("category"):
        test[name] = test[name].cat.set_categories(data.features[name].cat.categories)
    return test


def distinct(members: Sequence[Member], taken: Sequence[Member], note: Note) -> list[Member]:
    """Without copies of other members, and under names of their own."""
    seen = {digest(member.oof): member.name for member in taken}
    names, kept = {"stack", *(member.name for member in taken)}, []
    for member in members:
        if twin := seen.get(content := digest(member.oof)):
            if member.source == "outside":
                note(f"{member.name} is a duplicate of {twin}, and is left out.")
            continue
        if member.source == "outside" and member.optimistic:
            note(
                f"The fold column of {member.name} shows other folds than this run's, which can "
                "flatter the stack. Put those folds in the training file and pass --fold-column."
            )
        name = member.name if member.name not in names else f"{member.name}.{member.key[-4:]}"
        seen[content] = name
        names.add(name)
        kept.append(replace(member, name=name))
    return kept
