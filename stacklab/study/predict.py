"""Scoring new rows with a finished run."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stacklab import files
from stacklab.data.load import MOST_NOTES, read_rows
from stacklab.data.submission import default_layout, render
from stacklab.engine.inputs import Inputs, averaged
from stacklab.engine.judge import Final
from stacklab.engine.keys import versions
from stacklab.errors import InputError, RunError, StacklabError
from stacklab.lab.archive import Archive
from stacklab.lab.runs import Run
from stacklab.lab.store import MemberRecord
from stacklab.models.columns import Columns
from stacklab.models.imports import search_in, source_stamp
from stacklab.models.rows import Array
from stacklab.models.training import Fitted
from stacklab.run.outputs import check_out
from stacklab.run.submitting import final_answers

_CHUNK_ROWS = 100_000
_CHUNK_CELLS = 10_000_000


class Revived:
    """A run's fitted models, once it is sure that they can be unpickled as they were meant."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self.run = archive, archive.run
        self.records = [
            {label: archive.store.member(key)[0] for label, key in layer.items()}
            for layer in archive.layers
        ]
        self._check(archive.manifest.versions, archive.manifest.sources)
        for record in (record for layer in self.records for record in layer.values()):
            search_in(record.code)
            self._check(record.versions, record.sources)
        try:
            self.final: Final = self._unpickled((self.run.folder / "combiner.pkl").read_bytes())
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
        self.loaded: dict[str, Fitted] = {}

    def model(self, key: str) -> Fitted:
        if key not in self.loaded:
            if (content := self.archive.store.model(key)) is None:
                raise InputError(
                    f"The fitted models of {self.run.id} were cleaned away or are damaged. "
                    f"{self._how_to_retrain()}"
                )
            self.loaded[key] = self._unpickled(content)
        return self.loaded[key]

    def predicted(
        self,
        first: Callable[[str, MemberRecord], Array],
        features: Columns,
        keys: Callable[[MemberRecord], Sequence[str]],
    ) -> Array:
        """Pass up the layers. `first` gives a first-layer member's predictions."""
        passed = features if self.archive.recipe.passthrough else None
        shares, inputs = self.final.blend.shares, Inputs([])
        unread = np.zeros((len(features), *self.archive.goal.problem.shape))
        for layer, records in enumerate(self.records):
            table, members = inputs.table() if layer else None, []
            for place, (label, record) in enumerate(records.items()):
                if records is self.records[-1] and shares is not None and not shares[place]:
                    members.append(unread)
                elif layer:
                    members.append(averaged([self.model(key)(table) for key in keys(record)]))
                else:
                    members.append(first(label, record))
            inputs = Inputs(members, passed)
        return self.final.blend(inputs)

    def _check(self, libraries: dict[str, str], sources: dict[str, str]) -> None:
        now = versions("xgboost", "catboost")
        if changed := [name for name, then in libraries.items() if now.get(name) != then]:
            said = (f"{n} {libraries[n]} (now {now.get(n, 'missing')})" for n in changed)
            raise InputError(
                f"The run {self.run.id} was saved under other library versions: {', '.join(said)}. "
                f"Its models might load wrongly. Install those versions. {self._how_to_retrain()}"
            )
        for reference, stamp in sources.items():
            if source_stamp(reference) != stamp:
                raise InputError(
                    f"The code of {reference} has changed since the run {self.run.id}. "
                    f"{self._how_to_retrain()}"
                )

    def _unpickled(self, content: bytes) -> Any:
        try:
            return pickle.loads(content)
        except Exception as error:
            raise InputError(
                f"A model of {self.run.id} cannot be loaded ({error}). {self._how_to_retrain()}"
            ) from None

    def _how_to_retrain(self) -> str:
        return f"To train it afresh: stacklab --batch --config {self.run.repeat} --lab NEW"


def predict(run: Run, path: Path, out: Path) -> tuple[int, list[str]]:
    """Write the submission for the rows of `path`. Returns their count, and the notes on them."""
    archive, notes = Archive(run), list[str]()
    check_out(out, [path, *archive.manifest.inputs], run.lab.folder)
    if outside := [m.name for m in archive.result.models if m.source == "outside"]:
        raise InputError(
            f"The run {run.id} cannot predict new rows: {', '.join(outside[:3])} came from --oof, "
            "so the lab has the predictions but not the model."
        )
    if not (chunks := list(_chunks(Revived(archive), path, notes))):
        raise InputError(f"{path} has no rows to predict.")
    ids, answers = (np.concatenate(part) for part in zip(*chunks, strict=True))
    if archive.result.submission and len(ids) == len(order := archive.arrays["order"]):
        # The test file's own rows are listed in the sample's order.
        own, wanted = pd.Index(ids, dtype=object), archive.ids("test_ids")[order]
        if own.is_unique and (places := own.get_indexer(wanted)).min() >= 0:
            ids, answers = ids[places], answers[places]
    schema, metric = archive.schema, archive.goal.metric
    layout = archive.manifest.layout or default_layout(schema, metric)
    files.write(out, render(schema, layout, metric, ids, answers))
    return len(ids), list(dict.fromkeys(notes))[:MOST_NOTES]


def _chunks(revived: Revived, path: Path, notes: list[str]) -> Iterator[tuple[Array, Array]]:
    """A member from the lab may have read other columns, so it gets its own reading of the file."""
    archive, schemas = revived.archive, [revived.archive.schema]
    for record in revived.records[0].values():
        schemas += [record.reads] if record.reads and record.reads not in schemas else []
    size = min(_CHUNK_ROWS, _CHUNK_CELLS // max(len(schema.kinds) + 1 for schema in schemas))
    readers = [read_rows(path, schema, archive.recipe, size, notes) for schema in schemas]
    for readings in zip(*readers, strict=True):
        tables = [Columns.of(frame) for _, frame in readings]

        def first(_: str, record: MemberRecord, tables: list[Columns] = tables) -> Array:
            table = tables[schemas.index(record.reads or archive.schema)]
            each = {key: revived.model(key)(table) for key in set(record.models)}
            return averaged([each[key] for key in record.models])

        try:
            predicted = revived.predicted(first, tables[0], lambda record: record.models)
        except StacklabError:
            raise
        except Exception as error:  # a user's model may raise anything
            said = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise RunError(f"A model failed on the rows of {path}. {said}") from error
        yield readings[0][0], final_answers(archive.goal, predicted, revived.final.decision)
