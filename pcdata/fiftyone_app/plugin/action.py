"""What the operators share: which samples are meant, refusals, and showing the result."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fiftyone.core.json import stringify
from fiftyone.operators import Operator, OperatorConfig, types

from pcdata.fiftyone_app.copies import INFO_KEY
from pcdata.fiftyone_app.mirror import Mirror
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
    submit = ""  # on the form's button, if not the title
    when_done = "Saved"

    def ask(self, form: Any, call: Call) -> None:
        """Add the form's fields. With none, the operator runs at a click."""

    def run(self, call: Call) -> Outcome:
        raise NotImplementedError

    @property
    def config(self) -> Any:
        return OperatorConfig(name=self.key, label=self.title, dynamic=True, view_target=False)

    def resolve_placement(self, ctx: Any) -> Any:
        if not self.has_button or not is_ours(ctx) or Mirror.of(ctx.dataset).is_read_only:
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
            label += _subject_of(call)
        except PcdataError as error:
            form.view("refusal", types.Warning(label=str(error))).invalid = True
        return types.Property(
            form, view=types.PromptView(label=label, submit_button_label=self.submit or self.title)
        )

    def execute(self, ctx: Any) -> Any:
        try:
            call = Call.of(ctx)
            outcome = call.mirror.decide(lambda: self.run(call))
        except PcdataError as error:
            ctx.ops.notify(str(error), variant="error")
            return
        ctx.trigger(
            "@pcdata/curation/show_changes", {"documents": changed_documents(call, outcome)}
        )
        if not ctx.current_sample:
            ctx.ops.clear_selected_samples()
        elif outcome.samples and call.sample not in [each.sample_id for each in outcome.samples]:
            own, group = (
                str(object_id(outcome.samples[0].sample_id, part))
                for part in (ctx.dataset.group_slice, "group")
            )
            ctx.ops.open_sample(id=own, group_id=group)
        variant = "success" if outcome.applied else "warning"
        ctx.ops.notify(summary(outcome, self.when_done), variant=variant)


def _subject_of(call: Call) -> str:
    """Say which samples a form is about, for its title."""
    if len(call.chosen) != 1:
        return f": {len(call.chosen):,} samples" if call.chosen else ""
    return f": {call.mirror.documents(call.chosen, ['source'])[0]['source']}"


def is_ours(ctx: Any) -> bool:
    """Tell whether pcdata made the dataset that the App shows."""
    return ctx.dataset is not None and INFO_KEY in ctx.dataset.info


def changed_documents(call: Call, outcome: Outcome) -> Any:
    """Return the samples' new documents, since the App never fetches an opened one again."""
    changed = [sample.sample_id for sample in outcome.samples[:_MOST_REFRESHED]]
    return stringify(call.mirror.documents(changed))


def summary(outcome: Outcome, done: str) -> str:
    """Say what came of a decision, such as `Saved: IMG_7.jpg is accepted.`"""
    if not outcome.applied:
        return WHEN_BUSY
    if not outcome.changed:
        return "Nothing needed changing."
    if len(outcome.samples) != 1:
        results = Counter(sample.verdict for sample in outcome.samples).most_common(3)
        return f"{done}: {'; '.join(f'{count:,} {result}' for result, count in results)}."
    (sample,) = outcome.samples
    number = f"No. {sample.card_number:03d} · " if sample.card_number else ""
    label = f" ({number}{sample.subject})" if sample.subject else ""
    return (
        f"{done}: {sample.source}{label} is {'in ' * (sample.status == 'review')}{sample.verdict}."
    )
