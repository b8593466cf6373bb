"""Keeping a finished model in the lab, so that later runs can stack it and predict with it."""

from dataclasses import replace

from stacklab.engine.keys import versions
from stacklab.engine.members import Member, Trainee, predicting
from stacklab.lab.store import MemberRecord, Store
from stacklab.run.setup import Setup


def shelved(member: Member, trainee: Trainee, setup: Setup, store: Store) -> Member:
    """The member under its key in the lab, which starts with the basis that it can join."""
    keys, first = [trainee.keys[place] for place in range(trainee.size)], member.layer == 1
    record = MemberRecord(
        name=member.name,
        seconds=member.seconds,
        fits=tuple(keys),
        models=tuple(predicting(keys, trainee.spec, setup.refit)),
        reads=setup.data.schema if first else None,
        tested_on=setup.test_columns if first else {},
        versions=versions(trainee.spec.model.use),
        sources=trainee.spec.sources,
        code=setup.recipe.code,
    )
    shelf = setup.basis if first and setup.recipe.mode != "naive" else "inner"
    member = replace(member, key=f"{shelf}-{member.key}")
    store.save_member(member.key, record, member.oof[: len(setup.data.ids)], member.test)
    return member
