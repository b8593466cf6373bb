"""Take the screenshots in docs/images, by driving the real app through runs on the Titanic sample.

python docs/screenshots.py          the pictures that the docs show
python docs/screenshots.py FOLDER   every screen and dialog, in both sizes and both themes
"""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import chdir
from pathlib import Path

from textual.pilot import Pilot

from stacklab.data.sources import samples
from stacklab.recipe import Recipe
from stacklab.tui.app import StacklabApp
from stacklab.tui.terminal import DARK, LIGHT

SMALL, LARGE = (80, 24), (160, 45)
IN_THE_DOCS = {
    "main": (SMALL, DARK),
    "start": (SMALL, DARK),
    "data": (SMALL, DARK),
    "models": (SMALL, DARK),
    "running": (SMALL, DARK),
    "model": (SMALL, DARK),
    "export": (SMALL, DARK),
    "correlation": (SMALL, DARK),
    "calibration": (SMALL, LIGHT),
    "shares": (SMALL, DARK),
    "history": (SMALL, DARK),
    "layers": (LARGE, DARK),
}


async def tour(app: StacklabApp, pilot: Pilot[None], slow_plots: bool) -> AsyncIterator[str]:
    """Yield the name of each scene while it is on the screen."""
    session = app.session

    async def until(happened: Callable[[], object]) -> None:
        async with asyncio.timeout(120):
            while not happened():
                if session.run_view and session.run_view.state in ("failed", "died"):
                    sys.exit(session.run_view.run.log.read_text() or "The run failed.")
                await pilot.pause(0.05)

    async def press(keys: str) -> None:
        for key in keys.split():
            await pilot.press(key)
            await pilot.pause()
        await app.workers.wait_for_complete()
        await until(lambda: not session.busy("inspect"))

    async def scenes(**keys: str) -> AsyncIterator[str]:
        for name, sequence in keys.items():
            await press(sequence)
            yield name

    async for name in scenes(
        start="",
        browse="f",
        ready="escape enter",
        help="question_mark",
        palette="escape ctrl+p",
        data="escape d",
        role="down down enter",
        rows="escape v",
        models="escape escape m",
        params="enter",
        value="down enter",
        command="escape escape b",
        save="escape s",
    ):
        yield name
    await press("escape escape r")
    await until(lambda: session.run_view and session.run_view.progress.counts()[0] >= 8)
    yield "running"
    await until(lambda: session.finished)
    async for name in scenes(
        main="3",
        notes="n",
        model="escape 2 enter",
        export="escape e",
        replace="enter e enter",
        correlation="escape escape p",
        greedy="down",
        roc="down",
        calibration="down",
        confusion="down",
    ):
        yield name
    async for name in scenes(worst="down down down", shares="enter enter"):
        yield name
    await press("escape escape")
    if slow_plots:
        async for name in scenes(importance="up up enter", methods="end enter"):
            yield name
    await press("escape m plus slash k n n enter space escape escape r")
    await until(lambda: session.finished)
    async for name in scenes(
        layers="3",
        history=f"h n {' '.join('two_layers').replace('_', 'space')} enter down "
        "l 0 full_stop 8 7 1 enter space up",
    ):
        yield name


def screenshot(app: StacklabApp) -> str:
    """Without `xml:space`, some viewers drop the spaces that keep the columns in line."""
    return app.export_screenshot(simplify=True).replace("<svg ", '<svg xml:space="preserve" ', 1)


async def main(everything: Path | None) -> None:
    folder = everything or Path(__file__).parent.resolve() / "images"
    folder.mkdir(exist_ok=True)
    all_variants = [(size, theme) for size in (SMALL, LARGE) for theme in (DARK, LIGHT)]
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory(prefix="demo") as home, chdir(home):
        shutil.copytree(samples()["titanic"], "titanic")
        app = StacklabApp(Recipe())
        async with app.run_test(size=SMALL) as pilot:
            app.theme = DARK.name
            async for name in tour(app, pilot, bool(everything)):
                wanted = [IN_THE_DOCS[name]] if name in IN_THE_DOCS else []
                for size, theme in all_variants if everything else wanted:
                    app.theme = theme.name
                    await pilot.resize_terminal(*size)
                    await pilot.pause(0.2)
                    suffix = f"-{size[0]}-{'dark' if theme.dark else 'light'}" if everything else ""
                    (folder / f"{name}{suffix}.svg").write_text(screenshot(app), "utf-8")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None))
