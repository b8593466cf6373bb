"""What a run keeps of its features function, beside the rows that it saw."""

from stacklab.data.features.values import Checksum
from stacklab.events import Record


class FunctionRecord(Record):
    reference: str
    hidden: dict[str, str]  # the columns that it may not see, each with the reason
    id_names: tuple[str, ...]  # if it gets them
    n_train: int
    n_test: int
    made: tuple[str, ...]  # the new and the changed columns that the run reads
    checksums: dict[str, Checksum]  # of all the features in its result
