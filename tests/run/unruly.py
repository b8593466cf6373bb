"""Models that misbehave. Tests copy this file to where their runs look for the user's code."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from stacklab.lab.runs import Lab


class Unruly(LogisticRegression):
    def fit(self, X, y):
        self.misbehave()
        return super().fit(X, y)


class Raises(Unruly):
    def misbehave(self):
        raise ZeroDivisionError("on purpose")


class Greedy(Unruly):
    def misbehave(self):
        np.ones(2**57)


class Killed(Unruly):
    def misbehave(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Crashes(Unruly):
    def misbehave(self):
        os.kill(os.getpid(), signal.SIGSEGV)


class Exits(Unruly):
    def misbehave(self):
        if os.fork():  # the child keeps the worker's pipes open
            os._exit(3)
        signal.pause()


class DiesSending(Unruly):
    def misbehave(self):
        def half(pipe, message, *_):
            os.write(pipe.fileno(), len(message).to_bytes(4) + bytes(message[:20]))
            os.kill(os.getpid(), signal.SIGKILL)

        Connection._send_bytes = half


class Noisy(Unruly):
    def misbehave(self):
        os.write(1, b"noise on one\n")
        os.write(2, b"noise on two\n")
        print("noise from print")


class Parallel(Unruly):
    def misbehave(self):
        child = multiprocessing.get_context("fork").Process(target=int)
        child.start()
        child.join()


class Hangs(Unruly):
    """It starts a process of its own, and then sleeps without letting go of the GIL."""

    def misbehave(self):
        subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
        Path("hanging").touch()
        ctypes.PyDLL(None).sleep(600)


class StopsItself(Hangs):
    label = "stopper"

    def misbehave(self):
        Lab(Path(".stacklab")).runs()[-1].request_stop(self.label)
        super().misbehave()


class StopsAll(StopsItself):
    label = ""


class Meets(Unruly):
    """It trains only once a second process has come as far."""

    def misbehave(self):
        Path(f"here-{os.getpid()}").touch()
        while len(list(Path().glob("here-*"))) < 2:
            time.sleep(0.01)


class Edits(Unruly):
    """It changes this file and dies, so that the next worker imports the new text."""

    def misbehave(self):
        Path(__file__).write_text(Path(__file__).read_text() + "\n# edited\n")
        os._exit(1)


class KilledOnce(Killed):
    def misbehave(self):
        with suppress(FileExistsError):
            Path("killed").touch(exist_ok=False)
            super().misbehave()
