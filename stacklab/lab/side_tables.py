"""A run's side tables, kept so that it can join new rows without their files."""

from stacklab.data.join.side_table import SideTable
from stacklab.data.read.arrow import table_from_bytes, table_to_bytes
from stacklab.lab.artifacts import RunArtifacts, StoredSideTable
from stacklab.lab.store import Store


def save_side_table(store: Store, side: SideTable) -> StoredSideTable:
    keys, values = (store.save_rows(table_to_bytes(table)) for table in (side.keys, side.values))
    return StoredSideTable(plan=side.plan, decimal=side.decimal, keys=keys, values=values)


def load_side_tables(artifacts: RunArtifacts) -> tuple[SideTable, ...]:
    sides = []
    for stored in artifacts.manifest.side_tables:
        keys, values = (
            table_from_bytes(artifacts.rows(key, f"of {stored.plan.file}"))
            for key in (stored.keys, stored.values)
        )
        sides.append(SideTable(stored.plan, keys, values, stored.decimal))
    return tuple(sides)
