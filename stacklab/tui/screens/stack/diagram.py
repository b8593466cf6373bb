"""The stack as a few lines of text, from the features down to the prediction."""

from stacklab.analysis.results import Plan
from stacklab.tui.format import ACCENT, KEY, MUTED, Span, count
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow, TableView

BOXES = 10


class Diagram(TableView):
    """A row for each layer, keyed by its number, with a box for each member."""

    def draw(self, editor: RecipeEditor, current: int = 0) -> None:
        rows = [TableRow(None, [("╭ features", MUTED)])]
        for layer, names in enumerate(editor.layers, 1):
            more = editor.joining if layer == 1 else 0
            line: list[Span] = [
                ("▸ ", KEY) if layer == current else ("├ ", MUTED),
                (f"layer {layer} ", ""),
                (("■" * len(names) + "≡" * more)[:BOXES], ACCENT),
                (f" {len(names) + more}", MUTED),
                (" + features" if layer > 1 and editor.recipe.passthrough else "", MUTED),
            ]
            rows.append(TableRow(str(layer), [line]))
        rows.append(TableRow(None, [[("╰ ", MUTED), ("★ ", KEY), (editor.recipe.combiner, "")]]))
        self.show([TableColumn(flex=True)], rows)


def workload(plan: Plan) -> str:
    return f"{count(plan.train, 'fit')} to train, {plan.reuse:,} to reuse"
