"""The panel beside FiftyOne's grid: the queues, and a button for each decision."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fiftyone.operators import ExecutionContext, Panel, PanelConfig, types
from fiftyone.server.app import app

from pipeline.dataset.decisions import Action, Decision
from pipeline.errors import PestlineError
from quality.review.curated import tally
from quality.review.dataset import PANEL
from quality.review.queues import SHOWN_CASES, Queue
from quality.review.session import Session

_SNUG: dict[str, Any] = {"componentsProps": {"item": {"sx": {"width": "auto"}}}}


class ReviewPanel(Panel):
    @property
    def config(self) -> PanelConfig:
        return PanelConfig(name=PANEL, label="Review", icon="fact_check")

    def render(self, ctx: ExecutionContext) -> types.Property:
        panel = types.Object()
        panel.str("who", label="Your name")
        self._queues(ctx, panel)
        if ctx.request_params.get("view_name") == Queue.FRAMES.title:
            buttons = {"Boxes are right": self.confirm_boxes, "Reject": self.reject}
            _buttons(panel, "frames", buttons | {"Undo": self.undo})
        else:
            self._decisions(ctx, panel)
        return types.Property(panel, view=types.GridView(gap=1.5, pad=2))

    def on_load(self, ctx: ExecutionContext) -> None:
        ctx.panel.state.who = _who(ctx)

    def on_change_view(self, ctx: ExecutionContext) -> None:
        """Does nothing but have the panel drawn again."""

    def open_queue(self, ctx: ExecutionContext) -> None:
        ctx.ops.clear_selected_samples()
        ctx.ops.set_view(name=ctx.params["queue"])

    def confirm(self, ctx: ExecutionContext) -> None:
        _decide(ctx, Action.CONFIRM)

    def accept(self, ctx: ExecutionContext) -> None:
        _decide(ctx, Action.RELABEL)

    def relabel(self, ctx: ExecutionContext) -> None:
        if not (label := (ctx.panel.state.label or "").strip()):
            ctx.ops.notify("Choose a class first, or type a new one.", "warning")
            return
        known = _classes(ctx)
        _decide(ctx, Action.RELABEL, label)
        for new in sorted(set(_classes(ctx)) - set(known)):
            ctx.ops.notify(f"'{new}' is a new class. If that was a slip, click Undo.", "warning")

    def reject(self, ctx: ExecutionContext) -> None:
        _decide(ctx, Action.REJECT)

    def restore(self, ctx: ExecutionContext) -> None:
        _decide(ctx, Action.RESTORE)

    def not_a_copy(self, ctx: ExecutionContext) -> None:
        _decide(ctx, Action.NOT_A_COPY)

    def confirm_boxes(self, ctx: ExecutionContext) -> None:
        with _refusals(ctx):
            _report(ctx, _session().confirm_boxes(ctx.selected, _who(ctx)))

    def undo(self, ctx: ExecutionContext) -> None:
        with _refusals(ctx):
            _report(ctx, _session().undo(ctx.selected, _who(ctx)))

    def similar(self, ctx: ExecutionContext) -> None:
        with _refusals(ctx):
            _session().find_similar(ctx.selected)
            ctx.ops.clear_selected_samples()
            ctx.ops.set_view(name=Queue.SIMILAR.title)
            ctx.ops.reload_dataset()

    def confusion_matrix(self, ctx: ExecutionContext) -> None:
        ctx.ops.open_panel("model_evaluation_panel_builtin")

    def embeddings(self, ctx: ExecutionContext) -> None:
        ctx.ops.open_panel("Embeddings")

    def _queues(self, ctx: ExecutionContext, panel: types.Object) -> None:
        current = ctx.request_params.get("view_name")
        sizes = ctx.dataset.info.get("sizes", {})
        titles = {}
        for queue, count in _session().mirror.open_cases().items():
            unshown = max(0, sizes.get(queue.title, 0) - SHOWN_CASES)
            if queue not in (Queue.FRAMES, Queue.SIGHTINGS) or sizes.get(queue.title):
                titles[queue] = f"{queue.title} ({count + unshown:,})"
        titles[Queue.DECIDED] = Queue.DECIDED.title
        row = panel.grid("queues")
        for queue, title in titles.items():
            row.btn(
                queue.name,
                label=title,
                on_click=self.open_queue,
                params={"queue": queue.title},
                variant="contained" if queue.title == current else "outlined",
                **_SNUG,
            )
        advice = next((queue.advice for queue in Queue if queue.title == current), "Pick a queue.")
        panel.md(f"{advice}\n\n**The selected photos**", name="advice")

    def _decisions(self, ctx: ExecutionContext, panel: types.Object) -> None:
        _buttons(panel, "labels", {"Confirm label": self.confirm, "Accept prediction": self.accept})
        choices = types.AutocompleteView()
        for name in _classes(ctx):
            choices.add_choice(name, label=name)
        panel.str("label", label="Choose a class, or type a new one", view=choices)
        _buttons(panel, "relabel", {"Relabel": self.relabel})
        _buttons(
            panel,
            "use",
            {
                "Reject": self.reject,
                "Restore": self.restore,
                "Not a copy": self.not_a_copy,
                "Undo": self.undo,
            },
        )
        looks = {"Similar photos": self.similar, "Confusion matrix": self.confusion_matrix}
        _buttons(panel, "looks", looks | {"Embeddings": self.embeddings})


def _buttons(panel: types.Object, name: str, buttons: dict[str, Callable[..., None]]) -> None:
    row = panel.grid(name)
    for label, on_click in buttons.items():
        row.btn(on_click.__name__, label, on_click=on_click, variant="outlined", **_SNUG)


def _session() -> Session:
    return app.state.review


def _classes(ctx: ExecutionContext) -> list[str]:
    """Those that the queues were built with, and those that curators have added since."""
    added = ctx.dataset.exists("decision").distinct("logged_label")
    return sorted({*ctx.dataset.default_classes, *added}, key=str.casefold)


def _who(ctx: ExecutionContext) -> str:
    return (ctx.panel.state.who or "").strip() or _session().who


def _decide(ctx: ExecutionContext, action: Action, label: str | None = None) -> None:
    with _refusals(ctx):
        _report(ctx, _session().decide(ctx.selected, action, _who(ctx), label))


def _report(ctx: ExecutionContext, decisions: list[Decision]) -> None:
    if not decisions:
        ctx.ops.notify("That changes nothing.", "info")
    else:
        ctx.ops.notify(f"Saved: {tally(decisions)}.", "success")
    ctx.ops.clear_selected_samples()
    ctx.ops.reload_dataset()


@contextmanager
def _refusals(ctx: ExecutionContext) -> Iterator[None]:
    try:
        yield
    except PestlineError as error:
        ctx.ops.notify(f"Nothing was done: {str(error).rstrip('.')}.", "error")
