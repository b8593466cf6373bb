"""The stack as a few lines of text, from the features down to the prediction."""

from stacklab.study.records import Plan
from stacklab.tui.state.picks import Picks
from stacklab.tui.text import ACCENT, KEY, MUTED, Span, count
from stacklab.tui.widgets.columns import Column
from stacklab.tui.widgets.rows import Row, Rows

BOXES = 10


class Diagram(Rows):
    """A row for each layer, keyed by its number, with a box for each member."""

    def draw(self, picks: Picks, current: int = 0) -> None:
        rows = [Row(None, [("╭ features", MUTED)])]
        for layer, names in enumerate(picks.layers, 1):
            more = picks.joining if layer == 1 else 0
            line: list[Span] = [
                ("▸ ", KEY) if layer == current else ("├ ", MUTED),
                (f"layer {layer} ", ""),
                (("■" * len(names) + "≡" * more)[:BOXES], ACCENT),
                (f" {len(names) + more}", MUTED),
                (" + features" if layer > 1 and picks.recipe.passthrough else "", MUTED),
            ]
            rows.append(Row(str(layer), [line]))
        rows.append(Row(None, [[("╰ ", MUTED), ("★ ", KEY), (picks.recipe.combiner, "")]]))
        self.show([Column(flex=True)], rows)


def workload(plan: Plan) -> str:
    return f"{count(plan.train, 'fit')} to train, {plan.reuse:,} to reuse"
