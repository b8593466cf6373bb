"""Numbers as people write them: 1234.5, "1.234,5", "$1,234.50", "(12)", "45 %", "36 months"."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.read.table import Arrow, RawColumn
from stacklab.errors import InputError

MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "nat", "<na>", "\\n"}
    | {"null", "none", "nil", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
MISSING_SPELLINGS = sorted({spell(gap) for gap in MISSING for spell in (str, str.upper, str.title)})
LARGEST = float(np.finfo(np.float32).max)  # trees work in float32

_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_MONEY = r"[$€£¥₹₩₽円%]"
_DRESSING = [
    (r"[−–]", "-"),
    (rf"^([-+(]?)\s*{_MONEY}\s*|\s*{_MONEY}(\)?)$", r"\1\2"),
    (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
    (r"^'", ""),
]
_GROUPED = {
    ".": r"^[-+]?[1-9]\d{0,2}((,\d{2})*(,\d{3})+|([ '’]\d{3})+)(\.\d*)?$",
    ",": r"^[-+]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?$",
}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # a thousand and more, or one and a bit
_MARKED = {
    ".": r"^[-+]?(\d*\.\d+([eE][-+]?\d+)?|\d{1,3}([, '’]\d{2,3})+\.\d+|\d{1,3}(,\d{3}){2,})$",
    ",": r"^[-+]?(\d*,\d+([eE][-+]?\d+)?|\d{1,3}([. '’]\d{3})+,\d+)$",
}


@dataclass(frozen=True)
class Parsed:
    """A column of numbers or dates."""

    values: Array  # with NaN or NaT for a gap and for a stray
    unparsed: Array  # for each row, whether it holds something else


def are_plain(texts: Sequence[str], decimal: str) -> bool:
    """Whether Arrow can read these few cells as numbers by itself."""
    digits = "".join(text for text in texts if text not in _GAP_SET)
    if re.search(rf"[^0-9eE+{decimal}-]", digits):
        return False
    try:
        [float(text.replace(",", ".")) for text in texts if text not in _GAP_SET]
    except ValueError:
        return False
    return True


_GAP_SET = frozenset(MISSING_SPELLINGS)


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """The mark that most of a file's first cells show, if any does."""
    cells = pa.array([cell for column in islice(columns, 200) for cell in column], pa.string())
    return _mark_shown(cells)


def mark_shown(column: RawColumn) -> str | None:
    """The decimal mark that a column's own cells show, if any does."""
    if not column.is_text:
        return None
    texts = pc.unique(column.values)[:5000]
    return _mark_shown(_undressed(texts, unit_of(texts)))


def unit_of(texts: Arrow) -> str:
    """The word that follows the numbers, as in "36 months", if all have the same one."""
    found = pc.extract_regex(texts, r"^[-+]?\d[\d.,]* (?P<unit>[\pL°][\pL/²³]*)$").drop_null()
    units = pc.unique(found.field(0))
    return str(units[0].as_py()) if len(units) == 1 else ""


def matches(texts: Arrow, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def are_missing(texts: Arrow) -> Array:
    return np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(sorted(MISSING), texts.type)))


def parse_numbers(column: RawColumn, unit: str = "") -> Parsed:
    none = np.zeros(len(column.rows), bool)
    if not column.is_text:
        return Parsed(np.array(column.values.to_numpy(), np.float64), none)
    if column.origin.decimal != "," and (plain := _plain(column.values)) is not None:
        return Parsed(plain, none)
    texts, codes = column.distinct()
    gaps = are_missing(texts)
    texts = _undressed(texts, unit)
    mark = _mark_shown(texts) or column.origin.decimal
    if mark is None and (unsure := matches(texts, _EITHER) & matches(texts, ",")).any():
        row = int(unsure[codes].argmax())
        raise InputError(
            f"{column.where(row)}: the comma in {column.quoted(row)} may mark decimals or "
            "thousands. Pass --decimal , or --decimal ."
        )
    mark = mark or "."
    ungrouped = pc.replace_substring_regex(texts, f"[^-+0-9{mark}]", "")
    texts = pc.if_else(matches(texts, _GROUPED[mark]), ungrouped, texts)
    texts = pc.replace_substring(texts, mark, ".")
    valid = matches(texts, _PLAIN)
    values = pc.if_else(valid, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Parsed(values[codes], (~valid & ~gaps)[codes])


def _plain(texts: Arrow) -> Array | None:
    try:
        for part in (texts[:100], texts):  # a cast that fails is slow, so try a few cells first
            filled = pc.if_else(pc.is_in(part, pa.array(MISSING_SPELLINGS, part.type)), None, part)
            values = filled.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.array(values.to_numpy())


def _undressed(texts: Arrow, unit: str) -> Arrow:
    texts = pc.utf8_normalize(texts, "NFKC") if not unit else texts
    if unit:
        return _undressed(pc.replace_substring_regex(texts, rf"\s*\Q{unit}\E$", ""), "")
    for pattern, replacement in _DRESSING:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _mark_shown(texts: Arrow) -> str | None:
    sure = ~matches(texts, _EITHER)
    points, commas = (int((matches(texts, _MARKED[mark]) & sure).sum()) for mark in ".,")
    return "," if commas > points else "." if points else None
