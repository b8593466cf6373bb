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

MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "nat", "<na>", "\\n"}
    | {"null", "none", "nil", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
MISSING_SPELLINGS = sorted({case(text) for text in MISSING for case in (str, str.upper, str.title)})
_MISSING_SET = frozenset(MISSING_SPELLINGS)
LARGEST = float(np.finfo(np.float32).max)  # trees work in float32

_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_MONEY = r"[$€£¥₹₩₽円%]"
_CLEANUPS = [
    (r"[−–]", "-"),
    (rf"^([-+(]?)\s*{_MONEY}\s*|\s*{_MONEY}(\)?)$", r"\1\2"),
    (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
    (r"^'", ""),
]
_WITH_THOUSANDS = {
    ".": r"^[-+]?[1-9]\d{0,2}((,\d{2})*(,\d{3})+|([ '’]\d{3})+)(\.\d*)?$",
    ",": r"^[-+]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?$",
}
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,250 may be 1250 or 1.25
_WITH_DECIMAL = {
    ".": r"^[-+]?(\d*\.\d+([eE][-+]?\d+)?|\d{1,3}([, '’]\d{2,3})+\.\d+|\d{1,3}(,\d{3}){2,})$",
    ",": r"^[-+]?(\d*,\d+([eE][-+]?\d+)?|\d{1,3}([. '’]\d{3})+,\d+)$",
}


@dataclass(frozen=True)
class Parsed:
    """A column of numbers or dates."""

    values: Array  # NaN or NaT where a cell is missing or unparsed
    unparsed: Array  # a mask of the cells that are neither missing nor valid
    date_order: str | None = None  # of dates: the order of day and month, if it mattered


def are_floats(texts: Sequence[str], decimal: str) -> bool:
    """Whether Arrow's CSV reader can read these few cells as floats by itself."""
    filled = [text for text in texts if text not in _MISSING_SET]
    pattern = re.compile(rf"[-+]?(\d+([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?", re.ASCII)
    return all(map(pattern.fullmatch, filled))


def file_decimal(columns: Iterable[Sequence[str]]) -> str | None:
    """The decimal mark that most of a file's first cells have, if any has one."""
    cells = pa.array([cell for column in islice(columns, 200) for cell in column], pa.string())
    return _majority_decimal(cells)


def column_decimal(column: RawColumn) -> str | None:
    """The decimal mark that most of a column's values have, if any has one."""
    if not column.is_text:
        return None
    texts = pc.unique(column.values)[:5000]
    return _majority_decimal(_strip_symbols(texts, _shared_unit(texts)))


def column_unit(column: RawColumn) -> str:
    """The word that follows the numbers, as in "36 months", if all have the same one."""
    return _shared_unit(pc.unique(column.values)) if column.is_text else ""


def _shared_unit(texts: Arrow) -> str:
    found = pc.extract_regex(texts, r"^[-+]?\d[\d.,]* (?P<unit>[\pL°][\pL/²³]*)$").drop_null()
    units = pc.unique(found.field(0))
    return str(units[0].as_py()) if len(units) == 1 else ""


def replace_all(texts: Arrow, replacements: Iterable[tuple[str, str]]) -> Arrow:
    for pattern, replacement in replacements:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def matches(texts: Arrow, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def are_missing(texts: Arrow) -> Array:
    return np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(sorted(MISSING), texts.type)))


def parse_numbers(column: RawColumn, unit: str = "") -> Parsed:
    all_parsed = np.zeros(len(column.rows), bool)
    if not column.is_text:
        return Parsed(np.array(column.values.to_numpy(), np.float64), all_parsed)
    if column.file.decimal != "," and (floats := _cast_to_floats(column.values)) is not None:
        return Parsed(floats, all_parsed)
    texts, codes = column.distinct()
    missing = are_missing(texts)
    texts = _strip_symbols(texts, unit)
    decimal = _majority_decimal(texts) or column.file.decimal
    if decimal is None:
        column.reject(
            (matches(texts, _AMBIGUOUS) & matches(texts, ","))[codes],
            "is ambiguous: its comma may separate decimals or thousands. "
            "Pass --decimal , or --decimal .",
        )
        decimal = "."
    ungrouped = pc.replace_substring_regex(texts, f"[^-+0-9{decimal}]", "")
    texts = pc.if_else(matches(texts, _WITH_THOUSANDS[decimal]), ungrouped, texts)
    texts = pc.replace_substring(texts, decimal, ".")
    valid = matches(texts, _FLOAT)
    values = pc.if_else(valid, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Parsed(values[codes], (~valid & ~missing)[codes])


def _cast_to_floats(texts: Arrow) -> Array | None:
    try:
        for part in (texts[:100], texts):  # a cast that fails is slow, so try a few cells first
            filled = pc.if_else(pc.is_in(part, pa.array(MISSING_SPELLINGS, part.type)), None, part)
            values = filled.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.array(values.to_numpy())


def _strip_symbols(texts: Arrow, unit: str) -> Arrow:
    """Without the unit, currency and percent signs, and with a leading "-" if negative."""
    if unit:
        texts = pc.replace_substring_regex(texts, rf"\s*\Q{unit}\E$", "")
    return replace_all(pc.utf8_normalize(texts, "NFKC"), _CLEANUPS)


def _majority_decimal(texts: Arrow) -> str | None:
    unambiguous = ~matches(texts, _AMBIGUOUS)
    points, commas = ((matches(texts, _WITH_DECIMAL[mark]) & unambiguous).sum() for mark in ".,")
    return "," if commas > points else "." if points else None
