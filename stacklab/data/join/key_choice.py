"""Which columns pair a side table with the training rows: its keys, and under --time its time."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from stacklab.data.join.keys import index_of, key_values
from stacklab.data.join.plan import ColumnPair, join_flag
from stacklab.data.names import (
    is_index,
    match_names,
    normalize_name,
    quote,
    quote_list,
    resolve_column,
)
from stacklab.data.parse.columns import infer_kind
from stacklab.data.parse.dates import look_like_dates, parse_dates
from stacklab.data.read.table import TableFile
from stacklab.errors import InputError
from stacklab.recipe import Kind, Recipe
from stacklab.recipe.joins import JoinRequest

_FEWEST_MATCHED = 0.5  # of the training rows, for a key that is only a guess


@dataclass(frozen=True)
class KeyChooser:
    request: JoinRequest
    side: TableFile
    train: TableFile
    recipe: Recipe
    outcomes: Collection[str]  # the target, and the other columns that the test file lacks

    def choose(self) -> tuple[list[ColumnPair], ColumnPair | None]:
        """The keys and the time. With a time alone, every earlier row counts."""
        named = self._named_keys()
        time = self._time(named)
        if named:
            return named, time
        shared = self.shared()
        if not shared and not self.request.time:
            raise InputError(
                f"{self.side} ({quote_list(self.side.names, 4)}) shares no key column with "
                f"{self.train}. Name a column of each, as in {self._flag(['THEIRS=OURS'])}."
            )
        if time:
            shared = [key for key in shared if key.theirs != time.theirs and key.ours != time.ours]
        return self._inferred_keys(shared), time

    def shared(self) -> list[ColumnPair]:
        usable = [n for n in self.train.names if n not in self.outcomes and not is_index(n)]
        return [self._pair(*names) for names in match_names(self.side.names, usable).items()]

    def _try(self, keys: Sequence[ColumnPair]) -> tuple[float, bool]:
        """The share of the training rows that these keys match, and whether they are unique."""
        train, index = self.train, index_of(self.side.read({key.theirs for key in keys}), keys)
        ours = [key_values(train.column(key.ours), key) for key in keys]
        groups = index.find(ours, train.n_rows, train.info.decimal)
        return float((groups >= 0).mean()), bool((index.sizes == 1).all())

    def refuse_part_of_a_key(self, keys: Sequence[ColumnPair]) -> None:
        """Rows that repeat a key are no history if more shared columns tell them apart."""
        used = {key.theirs for key in keys}
        others = [pair for pair in self.shared() if pair.theirs not in used]
        for more in [[pair] for pair in others] + [others] * (len(others) > 1):
            matched, is_unique = self._try([*keys, *more])
            if matched >= _FEWEST_MATCHED and is_unique:
                raise InputError(
                    f"{self.side} has many rows for each {quote_list(key.theirs for key in keys)}, "
                    f"so a lookup would multiply rows. To look up one, pass "
                    f"{self._flag([*keys, *more])}. To sum them up, pass "
                    f"{self._flag(keys, 'summary')}."
                )

    def _inferred_keys(self, shared: list[ColumnPair]) -> list[ColumnPair]:
        """Shared names may be a coincidence, and "id" may number each table's own rows."""
        others = [key for key in shared if normalize_name(key.ours) != "id"]
        is_guess = len(shared) > 1 or others != shared
        if not is_guess or (matched := self._try(shared)[0]) >= _FEWEST_MATCHED:
            return shared
        if others and others != shared:
            return self._inferred_keys(others)
        raise InputError(
            f"{self.side} shares {quote_list(key.ours for key in shared)} with {self.train}, but "
            f"as a key that matches only {matched:.0%} of the training rows. Name the key, as in "
            f"{self._flag(shared[:1])} or {self._flag(['THEIRS=OURS'])}."
        )

    def _named_keys(self) -> list[ColumnPair]:
        text, side, train = self.request.keys, self.side, self.train
        keys = []
        for item in [text] if text in side.names else filter(str.strip, text.split(",")):
            theirs, _, ours = (item, "", "") if item in side.names else item.partition("=")
            theirs, ours = theirs.strip(), (ours or theirs).strip()
            if not match_names([theirs], side.names):
                if re.fullmatch(r"lookup|summary|(time|lag)=.*", item):
                    flag = self._flag([], text)
                    raise InputError(f"Options follow the keys, even if none is named: {flag}.")
                if match_names([ours], side.names) and match_names([theirs], train.names):
                    flag = self._flag([f"{ours}={theirs}"])
                    raise InputError(f"The column of {side} comes first in a key: {flag}.")
            theirs = resolve_column(theirs, side.names, f"{side} (--join)")
            ours = resolve_column(ours, train.names, f"{train} (--join {side})")
            if ours in self.outcomes:
                raise InputError(
                    f"{quote(ours)} cannot be the key of {side}: the rows to predict do not have "
                    "it. Name another in --join."
                )
            keys.append(self._pair(theirs, ours))
        return keys

    def _time(self, keys: Sequence[ColumnPair]) -> ColumnPair | None:
        """The column that is named, or else the one with the name of --time, or else the date."""
        asked, name, side = self.request.time, self.recipe.time, self.side
        if asked and asked.lower() == "none":
            return None
        if name is None:
            if asked:
                raise InputError(f"time={asked} needs --time, to name the training rows' times.")
            return None
        same_name = match_names([name], side.names).get(name)
        if not (ours := match_names([name], self.train.names).get(name)):
            if same_name and not asked:  # it is this table that gives the rows their times
                return None
            raise InputError(
                f"{self.train} has no column {quote(name)} (--time). If a side table adds it, "
                f"join that before {side}."
            )
        if not asked and any(key.ours == ours for key in keys):
            return None
        theirs = resolve_column(asked, side.names, f"{side} (--join)") if asked else same_name
        is_date = self._is_date(self.train, ours)
        if theirs is None and is_date:
            free = [n for n in side.names if all(key.theirs != n for key in keys)]
            dates = [n for n in free if self._is_date(side, n)]
            if len(dates) > 1:
                raise InputError(
                    f"{side} has the dates {quote_list(dates)}. Name the one at which a row became "
                    f"known, as in {self._flag(keys, f'time={dates[0]}')}, or pass time=none."
                )
            theirs = next(iter(dates), None)
        return self._pair(theirs, ours, is_date=is_date) if theirs else None

    def _pair(self, theirs: str, ours: str, *, is_date: bool | None = None) -> ColumnPair:
        if is_date is None:
            is_date = self._is_date(self.train, ours) or self._is_date(self.side, theirs)
        order = parse_dates(self.train.column(ours)).date_order if is_date else None
        return ColumnPair(theirs=theirs, ours=ours, is_date=is_date, date_order=order)

    def _is_date(self, table: TableFile, name: str) -> bool:
        if kind := requested_kinds(self.recipe.kind, table).get(name):
            return kind == "date"
        head = pa.array(table.head[name], pa.string())
        may_be_date = look_like_dates(head).any() or not any(table.head[name])
        return bool(may_be_date and infer_kind(table.column(name)) == "date")

    def _flag(self, keys: Sequence[object], options: str = "") -> str:
        return join_flag(str(self.side), keys, options)


def requested_kinds(kinds: Mapping[str, Kind], table: TableFile) -> dict[str, Kind]:
    """Those of --kind, for the columns that this table has."""
    return {column: kinds[name] for name, column in match_names(kinds, table.names).items()}
