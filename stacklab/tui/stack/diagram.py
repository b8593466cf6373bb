"""The stack as a few lines of text, from the features down to the prediction."""

from stacklab.errors import printable
from stacklab.study.records import Plan
from stacklab.tui.state.picks import Picks
from stacklab.tui.text import ACCENT, KEY, MUTED, Span, count

BOXES = 12


def diagram(picks: Picks, current: int = 0) -> list[Span]:
    """A box for each member. The `current` layer is marked."""
    joining = len(picks.stored) + len(picks.plan.outside if picks.plan else ())
    lines: list[Span] = [("  ╭ features\n", MUTED)]
    for layer, names in enumerate(picks.layers, 1):
        more = joining if layer == 1 else 0
        boxes = ("■" * min(len(names), BOXES) + "≡" * min(more, BOXES))[:BOXES]
        lines += [
            ("▸ " if layer == current else "  ", KEY),
            ("├ ", MUTED),
            (f"layer {layer} ", "bold" if layer == current else ""),
            (boxes, ACCENT),
            (f" {len(names) + more}", MUTED),
            (" + features\n" if layer > 1 and picks.recipe.passthrough else "\n", MUTED),
        ]
    return [*lines, ("  ╰ ", MUTED), ("★ ", KEY), (printable(picks.recipe.combiner), "")]


def workload(plan: Plan) -> str:
    return f"{count(plan.train, 'fit')} to train, {plan.reuse:,} to reuse"
