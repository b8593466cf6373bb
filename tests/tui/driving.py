"""Using the app as a person does: pressing keys, and reading the screen."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.cells import cell_len
from textual.events import Paste
from textual.geometry import Region
from textual.pilot import Pilot
from textual.widgets import Input

from stacklab.lab.runs import RunFolder
from stacklab.recipe import Model, Recipe
from stacklab.tui.app import StacklabApp

QUICK = Recipe(data=Path("shop"), models=("linear", "tree"), folds=3, jobs=1)
GATED = QUICK.replace(models="linear,slow", model={"slow": Model(use="mine:Gated")})
TIMEOUT = 90


def ended(run: RunFolder) -> RunFolder:
    with (run.folder / "lock").open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
    return run


@dataclass
class User:
    app: StacklabApp
    pilot: Pilot[None]

    @property
    def recipe(self) -> Recipe:
        return self.app.session.recipe

    @property
    def lines(self) -> list[str]:
        """What the top screen shows."""
        screen, width = self.app.screen, self.app.size.width
        lines = [" " * width] * self.app.size.height
        for widget in screen.walk_children(method="breadth"):
            if not (widget.is_on_screen and widget.visible):
                continue
            place = screen.find_widget(widget)
            seen = place.visible_region
            crop = Region(*(seen.offset - place.region.offset), *seen.size)
            for y, strip in enumerate(widget.render_lines(crop) if seen.area else (), seen.y):
                cells = "".join(char + "\0" * (cell_len(char) - 1) for char in strip.text)
                lines[y] = lines[y][: seen.x] + cells + lines[y][seen.right :]
        return [line.replace("\0", "") for line in lines]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def line(self, words: str) -> str:
        return next((line for line in self.lines if words in line), "")

    async def press(self, *keys: str) -> None:
        """Pilot's own `press` waits for an idle processor, which takes long beside a run."""
        for key in keys:
            self.app.simulate_key(key)
            for _ in range(3):
                await self.pilot.pause(0)

    async def enter(self, text: str) -> None:
        """Type a line in place of what the field holds."""
        await self.until(lambda: isinstance(self.app.focused, Input))
        await self.press("end", "ctrl+u")
        self.app.post_message(Paste(text))
        await self.until(lambda: self.app.focused.value == text)
        await self.press("enter")

    async def click(self, words: str, dx: int = 0) -> None:
        await self.sees(words)
        line = self.line(words)
        x = cell_len(line[: line.index(words)]) + dx
        await self.pilot.click(offset=(x, self.lines.index(line)))

    async def until(self, happened: Callable[[], object]) -> None:
        try:
            async with asyncio.timeout(TIMEOUT):
                while not happened():
                    await self.pilot.pause(0.1)
        except TimeoutError:
            raise AssertionError(f"It did not happen. The screen shows:\n{self.text}") from None

    async def sees(self, *texts: str) -> None:
        await self.until(lambda: all(text in self.text for text in texts))

    async def is_notified(self, words: str) -> None:
        await self.until(lambda: words in self.app.last_message)


@asynccontextmanager
async def using(recipe: Recipe, size: tuple[int, int] = (80, 24)) -> AsyncIterator[User]:
    app = StacklabApp(recipe)
    async with app.run_test(size=size) as pilot:
        yield User(app, pilot)
