"""What the operators share: which samples are meant, refusals, and showing the result."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fiftyone.core.json import stringify
from fiftyone.operators import Operator, OperatorConfig, types

from pcdata.fiftyone_app.copies import INFO_KEY
from pcdata.fiftyone_app.mirror import Mirror
from pcdata.fiftyone_app.schema import PHOTO
from pcdata.fiftyone_app.sync import object_id
from pcdata.lab.curation.decisions import WHEN_BUSY, Outcome
from pcdata.model.errors import PcdataError

_MOST_REFRESHED = 100


@dataclass(frozen=True)
class Call:
    """One use of an operator."""

    mirror: Mirror
    chosen: list[str]
    """The ids of the sample that is open, or else of those that are selected."""
    params: dict[str, Any]

    @classmethod
    def of(cls, ctx: Any) -> "Call":
        if not is_ours(ctx):
            raise PcdataError("pcdata did not make this dataset. Open one with `pcdata view`.")
        mirror, documents = (
            Mirror.of(ctx.dataset),
            [ctx.current_sample] if ctx.current_sample else ctx.selected,
        )
        return cls(mirror, mirror.sample_ids(documents), ctx.params)

    @property
    def folder(self) -> Path:
        return self.mirror.folder

    @property
    def who(self) -> str:
        return self.mirror.who

    @property
    def samples(self) -> list[str]:
        if not self.chosen:
            raise PcdataError("No sample is chosen. Select some in the grid, or open one.")
        return self.chosen

    @property
    def sample(self) -> str:
        if len(self.samples) > 1:
            raise PcdataError("This works on one sample at a time. Select just one.")
        return self.chosen[0]


class Action(Operator):
    """Set `key` and `title`, write `run`, and write `ask` if it needs a form."""

    key: str
    title: str
    position = 100
    has_button = True

    def ask(self, form: Any, call: Call) -> None:
        """Add the form's fields. With none, the operator runs at a click."""

    def run(self, call: Call) -> Outcome:
        raise NotImplementedError

    @property
    def config(self) -> Any:
        return OperatorConfig(name=self.key, label=self.title, dynamic=True, view_target=False)

    def resolve_placement(self, ctx: Any) -> Any:
        if not self.has_button or not is_ours(ctx):
            return None
        places = types.Places
        place = places.SAMPLES_VIEWER_ACTIONS if ctx.current_sample else places.SAMPLES_GRID_ACTIONS
        prompt = type(self).ask is not Action.ask
        return types.Placement(place, types.Button(label=self.title, prompt=prompt))

    def resolve_input(self, ctx: Any) -> Any:
        form, label = types.Object(), self.title
        try:
            call = Call.of(ctx)
            self.ask(form, call)
            label += f": {len(call.chosen):,} samples" if call.chosen[1:] else ""
        except PcdataError as error:
            form.view("refusal", types.Warning(label=str(error))).invalid = True
        return types.Property(
            form, view=types.PromptView(label=label, submit_button_label=self.title)
        )

    def execute(self, ctx: Any) -> Any:
        carry_out(ctx, self.run)


def is_ours(ctx: Any) -> bool:
    return ctx.dataset is not None and INFO_KEY in ctx.dataset.info


def carry_out(ctx: Any, run: Callable[[Call], Outcome]) -> None:
    """Decide, then say in the App what came of it."""
    try:
        call = Call.of(ctx)
        queue = _samples_in_view(ctx)
        outcome = call.mirror.decide(lambda: run(call))
    except PcdataError as error:
        ctx.ops.notify(str(error), variant="error")
        return
    if queue:
        _move_on(ctx, call.sample, queue)
    _show_result(ctx, call, outcome)
    ctx.ops.notify(_summary(outcome), variant="success" if outcome.applied else "warning")


def _samples_in_view(ctx: Any) -> list[str]:
    """Only where a decision can take the open sample out of the view."""
    return list(ctx.view.values("sample_id")) if ctx.current_sample and ctx.has_custom_view else []


def _show_result(ctx: Any, call: Call, outcome: Outcome) -> None:
    changed = [sample.sample_id for sample in outcome.samples[:_MOST_REFRESHED]]
    documents = call.mirror.documents(changed)
    ctx.trigger("@pcdata/curation/refresh_samples", {"samples": stringify(documents)})
    if not ctx.current_sample:
        ctx.ops.clear_selected_samples()
    ctx.ops.reload_dataset()


def _move_on(ctx: Any, sample_id: str, queue: list[str]) -> None:
    """An open sample that has left the view gives way to the next one."""
    left = set(_samples_in_view(ctx))
    if sample_id in left or sample_id not in queue:
        return
    at = queue.index(sample_id)
    ctx.ops.close_sample()
    if following := next(filter(left.__contains__, queue[at:] + queue[:at]), None):
        own, group = (str(object_id(following, p)) for p in (ctx.group_slice or PHOTO, "group"))
        ctx.ops.open_sample(id=own, group_id=group)


def _summary(outcome: Outcome) -> str:
    if not outcome.applied:
        return WHEN_BUSY
    results = Counter(sample.verdict for sample in outcome.samples)
    words = "; ".join(f"{count:,} {result}" for result, count in results.most_common(3))
    return f"Saved. {words}" if outcome.changed else "Nothing needed changing."
