"""A finished run's features function, with the rows that the lab kept for it."""

from collections.abc import Collection

from stacklab.data.features.call import FeatureFunction
from stacklab.data.features.fitted import FittedFunction
from stacklab.data.names import quote_list
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.user_code.modules import import_object


def load_function(
    artifacts: RunArtifacts, needed: Collection[str], joined: set[str]
) -> FittedFunction | None:
    """If it and the `joined` columns still give what the `needed` members learned from."""
    _check_stored_members(artifacts, needed, joined)
    if (record := artifacts.manifest.function) is None:
        return None
    rows = artifacts.rows(artifacts.manifest.function_rows, f"that {record.reference} saw")
    function = FeatureFunction(record.reference, import_object(record.reference), record.hidden)
    fitted = FittedFunction(function, record, rows)
    fitted.check()
    return fitted


def _check_stored_members(
    artifacts: RunArtifacts, needed: Collection[str], joined: set[str]
) -> None:
    """Only this run's joins and function make columns, also for members from --from-lab."""
    manifest = artifacts.manifest
    made = joined.union(manifest.function.made if manifest.function else ())
    ours = {name: train for name, (train, _) in manifest.columns.items() if name in made}
    for member in artifacts.result.models:
        if member.source == "stored" and member.label in needed:
            record = artifacts.records[0][member.label]
            read = (record.reads or artifacts.schema).kinds
            if other := [name for name in read if record.made.get(name) != ours.get(name)]:
                raise InputError(
                    f"The run {artifacts.run.id} cannot predict new rows: the stored "
                    f"{member.label} learned from {quote_list(other)} under other --features "
                    "or --join. Train it again, without --from-lab."
                )
