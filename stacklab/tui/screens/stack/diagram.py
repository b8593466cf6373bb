"""The stack as a few lines of text, from the features down to the prediction."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from stacklab.analysis.results import Plan
from stacklab.errors import InputError
from stacklab.run.model_names import combiner_name
from stacklab.tui import format as fmt
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.state.run_view import RunView
from stacklab.tui.styles import ACCENT, KEY, MUTED, Span
from stacklab.tui.widgets.columns import TableColumn, cell_width
from stacklab.tui.widgets.table_view import TableRow, TableView

Box = list[Span]  # a member


class StackDiagram(TableView):
    """A row for each layer, keyed by its number, and under it as many members as fit."""

    can_focus = False  # a click on a layer still chooses it

    def draw_recipe(self, editor: RecipeEditor, current: int = 0) -> None:
        layers = [[_box(name) for name in names] for names in editor.layers]
        if editor.external_count:
            layers[0].append([("≡ ", ACCENT), (fmt.count(editor.external_count, "other"), "")])
        combiner = editor.recipe.combiner
        with suppress(InputError):  # which the page shows
            combiner = combiner_name(editor.recipe)  # passthrough can change it
        self._draw(layers, combiner, editor.recipe.passthrough, current)

    def draw_result(self, run_view: RunView) -> None:
        """The members with the greatest weights come first."""
        members = [m for m in run_view.finished_members if m.label not in run_view.left_out]
        members.sort(key=lambda member: (member.layer, -(run_view.weight(member) or 0)))
        layers = [
            [_box(member.name, run_view.weight(member)) for member in layer]
            for _, layer in groupby(members, lambda member: member.layer)
        ]
        combiner = run_view.stack.combiner if run_view.stack else "…"
        self._draw(layers, combiner, run_view.recipe.passthrough)

    def _draw(
        self, layers: list[list[Box]], combiner: str, passthrough: bool, current: int = 0
    ) -> None:
        width, most_lines = self.size.width - 4, self.size.height
        needed = [len(list(_wrapped(boxes, width, most_lines))) for boxes in layers]
        while most_lines and sum(min(n, most_lines) + 1 for n in needed) > self.size.height - 2:
            most_lines -= 1
        rows = [TableRow(None, [("╭ features", MUTED)])]
        for layer, boxes in enumerate(layers, 1):
            title: list[Span] = [
                ("▸ ", KEY) if layer == current else ("├ ", MUTED),
                (f"layer {layer}", ""),
                (f"  {fmt.count(len(boxes), 'member')}", MUTED),
                (" + features" if layer > 1 and passthrough else "", MUTED),
            ]
            rows.append(TableRow(str(layer), [title]))
            lines = _wrapped(boxes, width, most_lines)
            rows += [TableRow(None, [[("│ ", MUTED), *line]]) for line in lines]
        rows.append(TableRow(None, [[("╰ ", MUTED), ("★ ", KEY), (combiner, "")]]))
        self.show([TableColumn(flex=True)], rows)


def _box(name: str, weight: float | None = None) -> Box:
    if weight is None:
        return [("■ ", ACCENT), (name, "")]
    return [(f"{weight:.2f} ", ACCENT if weight else MUTED), (name, "" if weight else MUTED)]


def _wrapped(boxes: Sequence[Box], width: int, most_lines: int) -> Iterator[list[Span]]:
    """In even columns. The last line takes all that are left, and is cut at the edge."""
    box_width = max(map(cell_width, boxes), default=0) + 2
    per_line = max((width + 2) // box_width, 1)
    for number, start in zip(
        range(1, most_lines + 1), range(0, len(boxes), per_line), strict=False
    ):
        shown = boxes[start : start + per_line + (number == most_lines)]
        padded = [[*box, (" " * (box_width - cell_width(box)), "")] for box in shown[:-1]]
        yield [span for box in [*padded, shown[-1]] for span in box]


def workload(plan: Plan) -> str:
    work = f"{fmt.count(plan.train, 'fit')} to train, {plan.reuse:,} to reuse"
    return f"{work} for the first target" if plan.target else work
