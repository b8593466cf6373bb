"""Dates and times in their usual spellings. Those with an offset are moved to UTC."""

from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.parse.numbers import Parsed, are_missing, matches
from stacklab.data.read.table import Arrow, RawColumn
from stacklab.errors import InputError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(\d{1,2})(?:st|nd|rd|th|\.)?"
# Each brings a spelling nearer to year-month-day.
_RESPELLINGS = [
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(\d)(?: \(.+\)|\[.+\])$", r"\1"),  # a zone's name after its offset
    (r"([ap])\.m\.", r"\1m"),
    (r"^(\d{4})(\d\d)(\d\d)[t _-](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^(\d{4})(\d\d)(\d\d)[t _-](\d\d):?(\d\d)", r"\1-\2-\3 \4:\5"),
    (r"^(\d{4}-\d\d-\d\d)[t _-](\d\d)[-.]?(\d\d)[-.]?(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{4}-\d\d-\d\d)[t ](\d\d)(z?)$", r"\1 \2:00\3"),
    (r"^([a-z]{3}) +(\d{1,2}) (\d\d:.+) (\d{4})$", r"\2 \1 \4 \3"),  # as `date` prints
    (r"^(\d{4})年 ?(\d{1,2})月 ?(\d{1,2})日", r"\1-\2-\3"),
    (r"^(\d{4})[-/年](\d\d|\d月|\d\d月)$", r"\1-\2-1"),
    ("月", ""),
    (rf"^{_DAY}[ /-]?{_MONTH}[ ,/-]*(\d{{4}}|\d\d)\b", r"\3~\2~\1"),
    (rf"^{_MONTH}[ /-]{_DAY}[ ,/-]+(\d{{4}}|\d\d)\b", r"\3~\1~\2"),
    (rf"^{_MONTH}[ -](\d{{4}})$", r"\2~\1~1"),
    (rf"^(\d{{4}})[ /-]{_MONTH}[ /-](\d{{1,2}})", r"\1~\2~\3"),
    *((rf"~{name}[a-z]*~", f"~{number}~") for number, name in enumerate(_MONTHS, 1)),
]
_PARTS = (
    r"^(?P<a>\d{4}|\d{1,2})(?P<mark>[-/.~])(?P<b>\d{1,2})[-/.~](?P<c>\d{4}|\d{1,2})"
    r"(?:(?:t|,? +|:)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>[a-z]{1,5}|[a-z]+/[a-z_/-]+)?"
    r" ?(?:(?P<sign>[-+])(?P<zh>\d\d?):?(?P<zm>\d\d)?(?: [a-z]{3,5})?)?)?$"
)
_COMPACT = [
    (r"^((?:19|20)\d\d|9999)([01]\d)([0-3]\d)$", r"\1-\2-\3"),
    (r"^((?:19|20)\d\d|9999)([01]\d)([0-3]\d)(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3 \4:\5:\6"),
]
_ZERO_DATE = r"^0+[-/.]0+[-/.]0+([ T][0:.]+)?$"  # how MySQL writes a missing date
# Hours ahead of UTC. With any other abbreviation, such as the ambiguous IST, the clock stands.
_ZONE_HOURS = {
    **{"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5, "edt": -4},
    **{"bst": 1, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3},
    **{"jst": 9, "kst": 9, "aest": 10, "aedt": 11},
}
_NAT = np.datetime64("NaT", "us")
_DAY_US = 86_400e6


def look_like_dates(texts: Arrow) -> Array:
    texts = _respelled(texts)
    versions = matches(texts, r"^\d{1,2}\.\d{1,2}\.\d{1,2}$") & ~matches(texts, r"^.{8}$")
    return np.asarray(
        matches(texts, _PARTS) & ~versions & ~matches(texts, r"^\d{1,2}\D\d{1,2}\D\d$")
    )


def parse_dates(column: RawColumn, usual_order: str | None = None) -> tuple[Parsed, str | None]:
    """The dates, and the order of day and month if it mattered. `usual_order` is training's."""
    texts, codes = column.distinct()
    gaps, order = are_missing(texts) | matches(texts, _ZERO_DATE), None
    values = _iso(pc.if_else(gaps, None, texts))
    if values is None:
        values, order = _any_spelling(texts, column, codes, usual_order)
    return Parsed(values[codes], (np.isnat(values) & ~gaps)[codes]), order


def _iso(texts: Arrow) -> Array | None:
    try:
        texts[:100].cast(pa.timestamp("us"))  # a cast that fails is slow, so try a few cells first
        return np.asarray(texts.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _respelled(texts: Arrow) -> Arrow:
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    if not matches(texts, _PARTS).all():
        for pattern, replacement in _RESPELLINGS:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _any_spelling(
    texts: Arrow, column: RawColumn, codes: Array, usual_order: str | None
) -> tuple[Array, str | None]:
    texts = _respelled(texts)
    for pattern, replacement in _COMPACT:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    found = pc.extract_regex(texts, _PARTS)
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def number(name: str) -> Array:
        digits = pc.if_else(pc.equal(parts[name], ""), "0", parts[name])
        digits = pc.replace_substring(digits, ",", ".").cast(pa.float64())
        return np.asarray(digits.to_numpy(zero_copy_only=False))

    def equals(name: str, text: str) -> Array:
        return np.asarray(pc.equal(parts[name], text).fill_null(False))

    a, b, c = number("a"), number("b"), number("c")
    year_first = matches(texts, r"^\d{4}") | equals("mark", "~")
    open_ = ~year_first & (a > 0)
    order = _order(a, b, open_, column, codes, usual_order) if open_.any() else None
    year_first |= (order == "ymd") & (c < 100)
    year = np.where(year_first, a, c)
    in_full = np.where(year_first, matches(texts, r"^\d{4}"), matches(texts, r"^\d+\D\d+\D\d{4}"))
    year += np.where(in_full, 0, np.where(year < 69, 2000, 1900))
    month = np.where(year_first | (order != "mdy"), b, a)
    day = np.where(year_first, c, b if order == "mdy" else a)

    hour, minute, second = number("hour"), number("minute"), number("second")
    valid = (hour <= 24) & (minute < 60) & (second < 61) & (month >= 1) & (month <= 12)
    hour = np.where(equals("half", ""), hour, hour % 12 + 12 * equals("half", "pm"))
    offset = (number("zh") * 60 + number("zm")) * np.where(equals("sign", "-"), -1, 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(int).astype("datetime64[M]")
    days = months + np.where(valid, day - 1, 0).astype(int).astype("timedelta64[D]")
    valid &= days.astype("datetime64[M]") == months
    clock = np.where(valid, ((hour * 60 + minute - offset) * 60 + second) * 1e6, 0)
    values = days + clock.round().astype(int).astype("timedelta64[us]")
    zones = pc.if_else(equals("sign", ""), parts["zone"], "").fill_null("")
    return np.where(valid, _in_utc(values, zones), _counted_dates(texts)), order


def _in_utc(clocks: Array, zones: Arrow) -> Array:
    """`zones` are in lower case: an abbreviation, a place such as europe/paris, or nothing."""
    names = [name for name in pc.unique(zones).to_pylist() if name in _ZONE_HOURS or "/" in name]
    indexes = {index.lower(): index for index in available_timezones()} if names else {}
    for name in names:
        rows = np.asarray(pc.equal(zones, name))
        if name in _ZONE_HOURS:
            clocks[rows] -= np.timedelta64(_ZONE_HOURS[name], "h")
        elif name in indexes:
            local = pa.array(clocks[rows])
            moments = pc.assume_timezone(
                local, indexes[name], ambiguous="earliest", nonexistent="latest"
            )
            clocks[rows] = moments.to_numpy(zero_copy_only=False)
    return clocks


def _order(
    a: Array, b: Array, open_: Array, column: RawColumn, codes: Array, usual: str | None
) -> str | None:
    day_first, month_first = int((open_ & (a > 12)).sum()), int((open_ & (b > 12)).sum())
    asked = column.origin.date_order
    against = {"dmy": month_first and not day_first, "mdy": day_first and not month_first}
    if asked and not against.get(asked):
        return asked
    if asked:
        unsure, trouble = open_ & ((a > 12) | (b > 12)), f"cannot be read as {asked}"
    elif day_first and month_first:
        unsure = open_ & ((a > 12) if day_first < month_first else (b > 12))
        trouble = "has day and month the other way round from other rows"
    elif day_first or month_first:
        return "dmy" if day_first else "mdy"
    else:
        unsure, trouble = open_ & (a != b), "may have the day or the month first"
        if usual or not unsure.any():
            return usual
    row = int(unsure[codes].argmax())
    raise InputError(
        f"{column.where(row)}: {column.quoted(row)} {trouble}. Write the dates as year-month-day, "
        "or train with the right --date-order, dmy or mdy."
    )


def _counted_dates(texts: Arrow) -> Array:
    """Years, a spreadsheet's days, and seconds or milliseconds since 1970, by their size."""
    digits = pc.if_else(matches(texts, r"^\d{4,13}(\.\d+)?$"), texts, None).cast(pa.float64())
    count = digits.to_numpy(zero_copy_only=False)
    years = (np.where(count < 3000, count, 0) - 1970).astype(int).astype("datetime64[Y]")
    micros = np.select(
        [count < 3000, count < 1e5, count < 1e8, count < 1e11],
        [
            years.astype("datetime64[us]").astype(float),
            ((count - 25569) * _DAY_US).round(-3),
            np.nan,
            count * 1e6,
        ],
        count * 1e3,
    )
    whole = np.nan_to_num(micros).astype(int).astype("datetime64[us]")
    return np.where(np.isnan(micros), _NAT, whole)
