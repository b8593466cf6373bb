"""The shape of a submission of several targets. The app imports it, so it is light."""

from stacklab.events import Record


class JointFormat(Record):
    """Stored with the run, and in its predictor file."""

    targets: tuple[str, ...]
    columns: tuple[str, ...] = ()  # those of the sample, if there is one
    header: bool = True
    sep: str = ","
