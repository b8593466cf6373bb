"""What comes before the heavy imports: quick refusals, and a head start for the workers."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stacklab.data.sources import find_sources, oof_files
from stacklab.engine.executors import gpus, pool
from stacklab.events import Noted
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe
from stacklab.run.model_names import check_names, first_layer_names

_MOST_BYTES_A_SECOND = 120e6


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM and SIGHUP end the block as Ctrl-C does, unless they are ignored, as by nohup."""
    handled = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def input_files(recipe: Recipe) -> list[Path]:
    pairs = oof_files(recipe.oof).values() if recipe.oof else ()
    return [*find_sources(recipe).paths, *(path for pair in pairs for path in pair.values())]


def preflight(recipe: Recipe) -> None:
    pool.one_thread_each()
    # Arrow's own allocator keeps what its reading threads took, which training needs.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    check_names(recipe)
    gpus.require(recipe.gpus)
    input_files(recipe)
    if not recipe.cluster and first_layer_names(recipe) != [] and not _was_finished(recipe):
        pool.start_fork_server()


def early_warnings(recipe: Recipe) -> Iterator[Noted]:
    """Those that should not wait until the files have been read."""
    size = sum(path.stat().st_size for path in find_sources(recipe).paths)
    if recipe.budget and size / _MOST_BYTES_A_SECOND > max(recipe.budget, 1):
        yield Noted(
            text=f"A budget of {recipe.budget:g} s is unlikely to be met: reading "
            f"{size / 1e6:,.0f} MB of files usually takes longer than that."
        )


def _was_finished(recipe: Recipe) -> bool:
    """If so, its fits are probably all stored. If they are not, the workers just start later."""

    def training_keys(text: str) -> list[str]:
        ignored = ("out =", "json =", "jobs =", "combiner =", "fit-timeout =", "note =")
        return [line for line in text.splitlines() if not line.startswith(ignored)]

    asked = training_keys(recipe.to_toml())
    return not recipe.budget and any(
        training_keys((run.folder / "recipe.toml").read_text("utf-8", "replace")) == asked
        for run in Lab(recipe.lab).runs()
        if (run.folder / "result.json").exists()
    )
