"""Dates and times in their common formats. Those with an offset are moved to UTC."""

from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stacklab.core import Array
from stacklab.data.parse.numbers import Parsed, are_missing, matches, replace_all
from stacklab.data.read.table import Arrow, RawColumn

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(\d{1,2})(?:st|nd|rd|th|\.)?"
# Applied in order to reach `_PARTS`. "~" joins a year, month and day whose order is certain.
_TO_NUMERIC = [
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
# Hours ahead of UTC. With any other abbreviation, such as the ambiguous IST, the time is unchanged.
_ZONE_HOURS = {
    **{"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5, "edt": -4},
    **{"bst": 1, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3},
    **{"jst": 9, "kst": 9, "aest": 10, "aedt": 11},
}
_NAT = np.datetime64("NaT", "us")
_DAY_US = 86_400e6


def look_like_dates(texts: Arrow) -> Array:
    texts = _normalize(texts)
    is_version = matches(texts, r"^\d{1,2}\.\d{1,2}\.\d{1,2}$") & ~matches(texts, r"^.{8}$")
    has_one_digit_year = matches(texts, r"^\d{1,2}\D\d{1,2}\D\d$")
    return np.asarray(matches(texts, _PARTS) & ~is_version & ~has_one_digit_year)


def parse_dates(column: RawColumn, default_order: str | None = None) -> Parsed:
    """`default_order` is used if neither the dates nor --date-order tell day from month."""
    texts, codes = column.distinct()
    missing, order = are_missing(texts) | matches(texts, _ZERO_DATE), None
    values = _parse_iso(pc.if_else(missing, None, texts))
    if values is None:
        values, order = _parse_any_format(texts, column, codes, default_order)
    return Parsed(values[codes], (np.isnat(values) & ~missing)[codes], order)


def _parse_iso(texts: Arrow) -> Array | None:
    try:
        texts[:100].cast(pa.timestamp("us"))  # a cast that fails is slow, so try a few cells first
        return np.asarray(texts.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _normalize(texts: Arrow) -> Arrow:
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    return texts if matches(texts, _PARTS).all() else replace_all(texts, _TO_NUMERIC)


def _parse_any_format(
    texts: Arrow, column: RawColumn, codes: Array, default_order: str | None
) -> tuple[Array, str | None]:
    texts = replace_all(_normalize(texts), _COMPACT)
    found = pc.extract_regex(texts, _PARTS)
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def number(name: str) -> Array:
        digits = pc.if_else(pc.equal(parts[name], ""), "0", parts[name])
        digits = pc.replace_substring(digits, ",", ".").cast(pa.float64())
        return np.asarray(digits.to_numpy(zero_copy_only=False))

    def equals(name: str, text: str) -> Array:
        return np.asarray(pc.equal(parts[name], text).fill_null(False))

    a, b, c = number("a"), number("b"), number("c")
    starts_with_year = matches(texts, r"^\d{4}")
    year_first = starts_with_year | equals("mark", "~")
    year_unclear = ~year_first & (a > 0)
    order = None
    if year_unclear.any():
        order = _find_order(a, b, year_unclear, column, codes, default_order)
    year_first |= (order == "ymd") & (c < 100)
    year = np.where(year_first, a, c)
    has_century = np.where(year_first, starts_with_year, matches(texts, r"^\d+\D\d+\D\d{4}"))
    year += np.where(has_century, 0, np.where(year < 69, 2000, 1900))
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
    return np.where(valid, _to_utc(values, zones), _parse_numeric(texts)), order


def _to_utc(times: Array, zones: Arrow) -> Array:
    """`zones` are in lower case: an abbreviation, a region such as europe/paris, or nothing."""
    names = [name for name in pc.unique(zones).to_pylist() if name in _ZONE_HOURS or "/" in name]
    regions = {zone.lower(): zone for zone in available_timezones()} if names else {}
    for name in names:
        rows = np.asarray(pc.equal(zones, name))
        if name in _ZONE_HOURS:
            times[rows] -= np.timedelta64(_ZONE_HOURS[name], "h")
        elif zone := regions.get(name):
            local = pa.array(times[rows])
            utc = pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="latest")
            times[rows] = utc.to_numpy(zero_copy_only=False)
    return times


def _find_order(
    a: Array, b: Array, unclear: Array, column: RawColumn, codes: Array, default: str | None
) -> str | None:
    """`a` and `b` are each date's first two numbers. A number above 12 can only be a day."""
    day_first, month_first = unclear & (a > 12), unclear & (b > 12)
    n_dmy, n_mdy = day_first.sum(), month_first.sum()
    requested = column.file.date_order
    contradicted = {"dmy": n_mdy and not n_dmy, "mdy": n_dmy and not n_mdy}
    if requested and not contradicted.get(requested):
        return requested
    if requested:
        bad, problem = day_first | month_first, f"cannot be read as {requested}"
    elif n_dmy and n_mdy:
        bad = day_first if n_dmy < n_mdy else month_first
        problem = "has day and month in another order than other rows"
    elif n_dmy or n_mdy:
        return "dmy" if n_dmy else "mdy"
    elif default:
        return default
    else:
        bad, problem = unclear & (a != b), "may have the day or the month first"
    advice = "Write the dates as year-month-day, or train with --date-order dmy or mdy."
    column.reject(bad[codes], f"{problem}. {advice}")
    return None


def _parse_numeric(texts: Arrow) -> Array:
    """By its size, a number is a year, a spreadsheet's day, or Unix seconds or milliseconds."""
    digits = pc.if_else(matches(texts, r"^\d{4,13}(\.\d+)?$"), texts, None).cast(pa.float64())
    count = digits.to_numpy(zero_copy_only=False)
    years = (np.where(count < 3000, count, 0) - 1970).astype(int).astype("datetime64[Y]")
    year_micros = years.astype("datetime64[us]").astype(float)
    day_micros = ((count - 25569) * _DAY_US).round(-3)  # a spreadsheet's day 25569 is 1970-01-01
    sizes = [count < 3000, count < 1e5, count < 1e8, count < 1e11]
    micros = np.select(sizes, [year_micros, day_micros, np.nan, count * 1e6], count * 1e3)
    dates = np.nan_to_num(micros).astype(int).astype("datetime64[us]")
    return np.where(np.isnan(micros), _NAT, dates)
