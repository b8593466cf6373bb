"""One file from the files of several targets, which list the same rows in the same order."""

import csv
import io
from collections.abc import Iterable

from stacklab.data.dataset import SubmissionFormat
from stacklab.data.names import quote
from stacklab.data.submission.joint_format import JointFormat
from stacklab.data.submission.write import as_csv
from stacklab.errors import RunError


def join_submissions(form: JointFormat, tables: Iterable[tuple[bytes, SubmissionFormat]]) -> bytes:
    """Each table has a header. The ids stand once in the result, as the first table has them."""
    columns: dict[str, list[str]] = {}
    for number, (content, own) in enumerate(tables):
        rows = csv.reader(io.StringIO(content.decode(), newline=""), delimiter=own.sep)
        for at, (heading, *cells) in enumerate(zip(*rows, strict=True)):
            if number and at in own.id_templates and heading not in columns:
                continue
            if columns.setdefault(heading, cells) != cells:
                raise RunError(
                    f"No submission was written: two targets would fill {quote(heading)} "
                    "differently. Rename one of the target columns."
                )
    if set(columns) != set(form.columns):  # there is no sample, or flags asked for other columns
        return as_csv(list(columns), columns.values(), form.sep)
    header = form.columns if form.header else None
    return as_csv(header, [columns[heading] for heading in form.columns], form.sep)
