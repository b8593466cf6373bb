import csv
import io

import numpy as np
import pytest

from stacklab.data.load import load
from stacklab.data.submission import write
from stacklab.errors import InputError
from stacklab.recipe import parse


def _as_csv(columns, sep=","):
    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text, delimiter=sep, lineterminator="\n").writerows(rows)
    return text.getvalue()


@pytest.fixture(scope="session")
def as_csv():
    return _as_csv


@pytest.fixture(scope="session")
def recipe_of(tmp_path_factory):
    """Writes a competition folder. Each file is given as columns, text or bytes."""

    def make(train, test=None, sample=None, extra=None, **options):
        folder = tmp_path_factory.mktemp("competition")
        files = {"train": train, "test": test, "sample_submission": sample, "extra": extra}
        for name, content in files.items():
            if content is not None:
                text = _as_csv(content) if isinstance(content, dict) else content
                path = folder / f"{name}.csv"
                path.write_bytes(text.encode() if isinstance(text, str) else text)
        more = {} if extra is None else {"extra": folder / "extra.csv"}
        return parse({"data": folder, **more, **options})

    return make


@pytest.fixture(scope="session")
def loaded(recipe_of):
    return lambda *files, **options: load(recipe_of(*files, **options))


@pytest.fixture(scope="session")
def refusal(loaded):
    """The one line with which loading refuses."""

    def message(*files, **options):
        with pytest.raises(InputError) as raised:
            loaded(*files, **options)
        assert str(raised.value).isprintable()
        return str(raised.value)

    return message


@pytest.fixture(scope="session")
def with_column(loaded):
    """A data set whose one feature, x, has these training and test cells."""

    def make(train, test=None, **options):
        table = {"id": range(len(train)), "x": train, "y": [row % 2 for row in range(len(train))]}
        return loaded(table, test and {"id": range(len(test)), "x": test}, **options)

    return make


@pytest.fixture(scope="session")
def submitted():
    """The submission's text for answers that are given in the test file's order."""

    def text(data, answer):
        ids, answer = data.test_ids[data.order], np.asarray(answer)[data.order]
        return write.render_submission(
            data.schema, data.submission_format, data.metric, ids, answer
        ).decode()

    return text
