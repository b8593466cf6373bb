"""Labels that a sample spells in another way than the training file does."""

import re
from collections.abc import Callable, Sequence

from stacklab.data.names import quote, quote_list
from stacklab.data.parse.categories import are_numerals, match_categories
from stacklab.errors import InputError

# Pairs of labels of which everyone knows which is the positive one.
_NO_AND_YES = (
    *(("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y")),
    *(("false", "true"), ("f", "t"), ("negative", "positive")),
)
_STYLES: tuple[Callable[[str], str], ...] = (str.lower, str.upper, str.title)


def sample_spelling(
    cells: Sequence[str], classes: Sequence[str], sample: str, *, has_positive: bool
) -> tuple[str, ...]:
    """The labels by class code, as the sample's distinct `cells` show them.

    It is empty if they show nothing new. `has_positive` says that --positive named the last class.
    """
    shown, plain = set(cells) - {""}, [_plain(label) for label in classes]
    if shown <= set(classes) or len(shown) > len(classes) + 1:
        return ()
    for style in _STYLES:
        if shown <= set(styled := tuple(map(style, plain))) and len(set(styled)) == len(classes):
            return styled
    strays = [cell for cell in shown if match_categories([cell], classes)[0] < 0]
    if len(strays) < len(shown) and not any(map(str.isdigit, strays)):
        return ()  # labels, with an odd cell among them
    keys, is_numbered = {_plain(cell) for cell in shown}, are_numerals(classes)
    if is_numbered and len(keys) == 1 and are_numerals(list(keys)):
        return ()  # a placeholder
    theirs = next((pair for pair in _NO_AND_YES if keys <= set(pair)), None)
    if theirs and len(classes) == 2:
        style = next((style for style in _STYLES if shown <= set(map(style, theirs))), str.lower)
        no, yes = map(style, theirs)
        if meanings := yes_or_no(classes):
            return tuple(yes if is_yes else no for is_yes in meanings)
        if has_positive:
            return no, yes
        raise InputError(
            f"{sample} has {quote_list(sorted(shown))} where training has {quote_list(classes)}. "
            f"Pass --positive with the label that {quote(yes)} stands for, or --answers labels "
            "to write training's labels."
        )
    is_coded = all(key.isdigit() and int(key) <= len(classes) for key in keys)
    if len(keys) > 1 and (is_coded or (len(keys) <= len(classes) and not are_numerals(list(keys)))):
        raise InputError(
            f"{sample} has the labels {quote_list(sorted(shown))}, and training has "
            f"{quote_list(classes)}. Respell them in the training file, or pass --answers labels "
            "to write them as they are there."
        )
    return ()


def yes_or_no(cells: Sequence[str]) -> list[bool] | None:
    """Whether each is the positive label, if all are of one well-known pair."""
    keys = [_plain(cell) for cell in cells]
    pair = next((pair for pair in _NO_AND_YES if set(keys) <= set(pair)), None)
    return [key == pair[1] for key in keys] if pair else None


def _plain(label: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label.lower())
