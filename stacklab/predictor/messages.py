"""New rows are read by training's code, whose errors advise flags that only training takes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from stacklab.errors import InputError

_FLAG = r"--(?:decimal|drop|encoding|header-row|kind|metric|sep|sheet|target|weight)\b"
_ADVICE = re.compile(  # it ends a message: in brackets, as an alternative, or as a sentence
    rf"(?: \(|, or [a-z ]*|\. (?:(?:Pass|Check|If it is text,|To read the hidden) .*)?){_FLAG}.*"
)


@contextmanager
def without_training_flags() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (_ADVICE.sub(".", str(error)),)
        raise
