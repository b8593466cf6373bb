"""The stack as a few lines of text, from the features down to the prediction."""

from contextlib import suppress

from stacklab.analysis.results import Plan
from stacklab.errors import InputError
from stacklab.run.model_names import combiner_name
from stacklab.tui import format as fmt
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.styles import ACCENT, KEY, MUTED, Span
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow, TableView

MAX_BOXES = 10


class StackDiagram(TableView):
    """A row for each layer, keyed by its number, with a box for each member."""

    def draw(self, editor: RecipeEditor, current: int = 0) -> None:
        rows = [TableRow(None, [("╭ features", MUTED)])]
        for layer, names in enumerate(editor.layers, 1):
            external = editor.external_count if layer == 1 else 0
            line: list[Span] = [
                ("▸ ", KEY) if layer == current else ("├ ", MUTED),
                (f"layer {layer} ", ""),
                (("■" * len(names) + "≡" * external)[:MAX_BOXES], ACCENT),
                (f" {len(names) + external}", MUTED),
                (" + features" if layer > 1 and editor.recipe.passthrough else "", MUTED),
            ]
            rows.append(TableRow(str(layer), [line]))
        combiner = editor.recipe.combiner
        with suppress(InputError):  # which the page shows
            combiner = combiner_name(editor.recipe)  # passthrough can change it
        rows.append(TableRow(None, [[("╰ ", MUTED), ("★ ", KEY), (combiner, "")]]))
        self.show([TableColumn(flex=True)], rows)


def workload(plan: Plan) -> str:
    work = f"{fmt.count(plan.train, 'fit')} to train, {plan.reuse:,} to reuse"
    return f"{work} for the first target" if plan.target else work
