"""How quick and how quiet the app is, measured through a real pseudo-terminal.

python benchmarks/app_latency.py
"""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter, sleep

import pyte

from stacklab.data.sources import samples
from stacklab.lab.runs import Lab
from stacklab.recipe import Model, Recipe
from stacklab.tui.terminal import DARK

STACKLAB = [sys.executable, "-c", "from stacklab.cli import main; raise SystemExit(main())"]
BARE_APP = [
    sys.executable,
    "-c",
    "from textual.app import App\nfrom textual.widgets import Static\n"
    "class Bare(App):\n    def compose(self): yield Static('Models')\nBare().run()",
]
KEYS = "jj  kk2jjkk1"  # move, pick, unpick, and change panel
UNSET_VARIABLES = ("NO_COLOR", "PYTHONDONTWRITEBYTECODE")  # an installed package has its bytecode
CURSOR = DARK.variables["block-cursor-background"].lstrip("#")


class Terminal:
    """A program in a pseudo-terminal of its own, and what that terminal shows."""

    def __init__(self, command: list[str], folder: Path, **variables: str) -> None:
        self.screen = pyte.Screen(80, 24)
        self.received = b""
        self.last_output_at = 0.0
        self._unread: deque[tuple[bytes, float]] = deque()
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = pty.openpty()
        self.resize(80, 24)
        usual = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=usual | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | variables,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    @property
    def text(self) -> str:
        return "\n".join(self.screen.display)

    def resize(self, columns: int, lines: int) -> None:
        self.screen.resize(lines, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def receive(self, seconds: float) -> None:
        """Note when output arrives, and leave it unread: drawing it is slow, and would be timed."""
        end = perf_counter() + seconds
        while (left := end - perf_counter()) > 0:
            self._receive_chunk(left)

    def _receive_chunk(self, seconds: float) -> None:
        if select.select([self._master], [], [], max(seconds, 0))[0]:
            with suppress(OSError):  # the program has ended
                self._unread.append((os.read(self._master, 1 << 16), perf_counter()))

    def read(self, seconds: float) -> None:
        if not self._unread:
            self._receive_chunk(seconds)
        if self._unread:
            chunk, self.last_output_at = self._unread.popleft()
            self.received += chunk
            self._stream.feed(chunk)

    def read_up_to(self, moment: float) -> None:
        while self._unread and self._unread[0][1] < moment:
            self.read(0)

    def listen(self, seconds: float) -> int:
        """The number of bytes that arrive in this time."""
        before, end = len(self.received), perf_counter() + seconds
        while perf_counter() < end:
            self.read(end - perf_counter())
        return len(self.received) - before

    def until(self, happened: str | Callable[[], object], timeout: float = 90) -> None:
        """Wait for a text to be on the screen, or for a condition."""
        end = perf_counter() + timeout
        while not (happened in self.text if isinstance(happened, str) else happened()):
            if self.process.poll() is not None:
                end = min(end, perf_counter() + 1)  # its last output may still be in the pipe
            if perf_counter() > end:
                raise TimeoutError(f"Waited for {happened!r}, and saw:\n{self.text}")
            self.read(0.1)

    def hang_up(self) -> None:
        os.close(self._master)
        self._master = -1

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        if self._master >= 0:
            self.hang_up()


def first_frame(command: list[str], folder: Path) -> float:
    started = perf_counter()
    with closing(Terminal(command, folder)) as terminal:
        terminal.until(lambda: b"Models" in terminal.received)
        return terminal.last_output_at - started


def cursor(terminal: Terminal) -> list[tuple[int, int, str]]:
    """Where the cursor's bar is, and how its row begins: all that the timed keys change."""
    starts = []
    for y, line in terminal.screen.buffer.items():
        if bar := [x for x, cell in line.items() if cell.bg == CURSOR]:
            starts.append((min(bar), y, line[min(bar) + 1].data))
    return sorted(starts)


def key_latency(terminal: Terminal) -> float:
    """The 95th percentile of the time from a key to its answer on the screen."""
    waits = []
    for key in KEYS * 12:
        terminal.receive(0.07)
        started = perf_counter()
        terminal.type(key)
        terminal.receive(0.1)
        terminal.read_up_to(started)
        before = cursor(terminal)
        terminal.until(lambda: cursor(terminal) not in (before, []))  # noqa: B023
        waits.append(terminal.last_output_at - started)
    return quantiles(waits, n=20)[-1]


@contextmanager
def training(folder: Path, models: dict[str, Model]) -> Iterator[Terminal]:
    """The app, with a run under way on every core."""
    folder.mkdir()
    recipe = Recipe(data=samples()["titanic"], model=models, combiner="mean", lab=folder / "lab")
    (folder / "recipe.toml").write_text(recipe.to_toml())
    with closing(Terminal([*STACKLAB, "--config", "recipe.toml"], folder)) as terminal:
        terminal.until("to train")
        terminal.type("r")
        terminal.until("■")
        run = Lab(recipe.lab).runs()[-1]
        try:
            yield terminal
        finally:
            run.request_stop()
            while run.alive():
                sleep(0.1)


def variants(number: int, use: str) -> dict[str, Model]:
    return {f"{use}-{n}": Model(use=use, seed=n) for n in range(number)}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = [*STACKLAB, str(samples()["titanic"])]
        starts = (ours, [*ours, "--metric", "auc"], BARE_APP)
        rounds = [[first_frame(command, folder) for command in starts] for _ in range(31)]
        *frames, bare = (median(times) for times in zip(*rounds, strict=True))
        with training(folder / "usual", variants(150, "mlp")) as terminal:
            rate = terminal.listen(8) / 8
            usual = key_latency(terminal)
            terminal.resize(160, 45)
            terminal.until("CPU")
            large_rate = terminal.listen(8) / 8
            large = key_latency(terminal)
            terminal.listen(1)
            assert "left" in terminal.text, f"The run ended too soon:\n{terminal.text}"
            terminal.type("x")
            terminal.until("u resume")
            terminal.listen(3)
            at_rest = terminal.listen(3)
        with training(folder / "crowded", variants(500, "tree")) as terminal:
            crowded = key_latency(terminal)
    plain, flagged = (f"{own * 1000:.0f} ms, {own / bare:.2f} times" for own in frames)
    rows = [
        (f"First frame, beside a bare Textual app's {bare * 1000:.0f} ms", plain, "2 times"),
        ("The same with flags", flagged, "2 times"),
        ("Key to screen while training, 95th percentile", f"{usual * 1000:.0f} ms", "50 ms"),
        ("The same at 160x45", f"{large * 1000:.0f} ms", "50 ms"),
        ("The same with 500 members", f"{crowded * 1000:.0f} ms", "50 ms"),
        ("Output during a run", f"{rate / 1000:.1f} kB/s", "10 kB/s"),
        ("The same at 160x45", f"{large_rate / 1000:.1f} kB/s", "10 kB/s"),
        ("Output at rest", f"{at_rest} bytes", "none"),
    ]
    print("| what | measured | target |\n| --- | --- | --- |")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
