"""The runs' own scores against the leaderboard scores that the user has recorded."""

from collections.abc import Sequence
from itertools import combinations

from stacklab.errors import InputError
from stacklab.tui.state.history import HistoryEntry
from stacklab.tui.styles import MUTED
from stacklab.tui.widgets.chart import Chart, ChartData, Points
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.text import PlainText


class LeaderboardDialog(Dialog[None]):
    def __init__(self, chosen: HistoryEntry, runs: Sequence[HistoryEntry]) -> None:
        """It plots the runs that can be compared with the chosen one."""
        self._points = [
            (entry.score, entry.annotations.leaderboard)
            for entry in runs
            if entry.contest == chosen.contest
            if entry.score is not None and entry.annotations.leaderboard is not None
        ]
        if len(self._points) < 2:
            raise InputError(
                "This needs two runs of this data and metric with a leaderboard score. "
                "l records one."
            )
        axes = ("\n↑ leaderboard  → the run's own score. On the line, the two are equal.", MUTED)
        caption = PlainText(agreement(self._points), axes)
        title = f"CV against the leaderboard: {chosen.recipe.data_name}"
        super().__init__(title, caption, Chart(), classes="-large")

    def on_mount(self) -> None:
        own = [score for score, _ in self._points]
        diagonal = [(end, end) for end in (min(own), max(own))]
        self.query_one(Chart).show(ChartData([self._points], "marks", diagonal))


def agreement(points: Points) -> str:
    products = [(x1 - x2) * (y1 - y2) for (x1, y1), (x2, y2) in combinations(points, 2)]
    alike, ranked = sum(one > 0 for one in products), sum(one != 0 for one in products)
    return f"The leaderboard ranks {alike} of {ranked} pairs of runs as their own scores do."
