"""A finished run as one HTML page that needs no other file."""

from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from stacklab import files
from stacklab.analysis.export import inputs_of
from stacklab.analysis.report.sections import target_report
from stacklab.errors import InputError, printable
from stacklab.lab.artifacts import read_result
from stacklab.lab.runs import RunFolder
from stacklab.lab.targets import finished_targets
from stacklab.progress_line import Progress, no_progress
from stacklab.run.outputs import check_out


def write_report(
    run: RunFolder,
    out: Path,
    quick: bool = False,
    cost: float = 1.0,
    flag: str = "--out",
    progress: Progress = no_progress,
) -> None:
    """`quick` leaves out what has to predict. `cost` is that of a miss, as in `thresholds`."""
    check_out(out, inputs_of(run), run.lab.folder, flag)
    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report would replace {out}, which is no web page. Name another file."
        )
    result, runs = read_result(run), finished_targets(run).values() or [run]
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        run=run,
        name=printable(run.recipe().data_name),
        note=run.annotations().note,
        mean=result.sentence() if result.targets else "",
        targets=[target_report(own, quick, cost, progress) for own in runs],
        recipe=run.repeat.read_text(encoding="utf-8"),
        version=version("stacklab"),
    )
    files.write(out, page.encode(errors="replace"))
