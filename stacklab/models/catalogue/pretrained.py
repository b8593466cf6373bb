"""tabicl, whose weights come from a model hub or a folder. Only a recipe that names it uses it."""

from stacklab.models.entry import CatalogueEntry, learner_in

TABICL_ROWS = 10_000  # its time grows with the square of the rows

TABICL = CatalogueEntry(
    name="tabicl",
    summary="TabICL, a pretrained network that learns from the rows in its context",
    learner=learner_in("tabicl"),
    encoding="trees",  # given a column of only missing values, a row would depend on its batch
    space={"n_estimators": [2, 4, 8]},
    position=16,
    libraries=("tabicl", "torch"),
    extra="tabicl",
    checkpoint="checkpoint",
    shortcuts={TABICL_ROWS: f"learns from a sample of {TABICL_ROWS:,} rows"},
    threads="n_jobs",
    device="device",
)
