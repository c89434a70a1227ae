"""What `status` prints. `build` shares its counts."""

from pathlib import Path
from typing import TYPE_CHECKING

from pcdata.cli.common import counted, some, table
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.pipeline.coverage import Counts, Variety
    from pcdata.lab.pipeline.held_back import HeldBack
    from pcdata.lab.status import Status

_MOST_GROUP_LINES = 16
_WORTH_FILMING_S = 600


def describe_status(name: Path, now: "Status") -> list[str]:
    """Give the lines of `status`. The last says what to do next."""
    sizes = (now.subjects, "subject"), (now.cards, "card"), (now.sources, "file")
    return [
        f"{name}: {', '.join(counted(*size) for size in sizes)}.",
        *describe_counts(now.counts),
        *_describe_held_back(now.held_back),
        *_describe_coverage(now),
        *(_describe_variety(now.variety) if now.variety else []),
        *(_describe_the_rest(name, now) if now.reshoot else []),
        *describe_detached(now.detached_decisions),
        *(f"Batch {n} was interrupted. Run its `ingest` again." for n in now.unfinished_batches),
        _next_step(name, now),
    ]


def describe_counts(counts: "Counts") -> list[str]:
    """Give the samples by status, and what to do about each reason."""
    from pcdata.model.reasons import REASONS

    lines = [
        f"{counted(counts.samples, 'sample')} ({_shares(counts.origins) or 'none yet'}): "
        f"{counts.accepted:,} accepted, {counts.review:,} to review, {counts.rejected:,} rejected."
    ]
    if counts.reasons:
        rows = [
            (why, n, REASONS[why].advice if why in REASONS else "")
            for why, n in counts.reasons.items()
        ]
        lines += table(("reason", "count", "what to do"), rows)
    if counts.recaptures:
        lines.append(f"Recaptures among them: {_shares(counts.recaptures)}.")
    if counts.near_duplicates:
        lines.append(f"Near duplicates: {counts.near_duplicates:,}.")
    return lines + ([f"Selfies: {_shares(counts.selfies)}."] if counts.selfies else [])


def describe_detached(sample_ids: list[str]) -> list[str]:
    """Name the decisions whose samples are gone."""
    if not sample_ids:
        return []
    return ["These decisions are kept, but no card is found at their place now:", *some(sample_ids)]


def _describe_held_back(groups: list["HeldBack"]) -> list[str]:
    if not any(group.held_back for group in groups):
        return []
    shares: dict[str, list[str]] = {}
    for group in groups:
        share = f"{group.value} {group.share:.0%} of {group.captures:,}"
        shares.setdefault(group.attribute, []).append(share)
    lines = [f"by {attribute}: {', '.join(each)}" for attribute, each in shares.items()]
    warnings = [
        f"Subjects whose {group.attribute} is '{group.value}' fare worse than the others: "
        f"{group.share:.0%} of their captures are held back. Look at those before you shoot more, "
        "and check the print with `pcdata pilot`."
        for group in groups
        if group.fares_worse
    ]
    return ["Held back:", *some(lines, _MOST_GROUP_LINES), *warnings]


def _describe_coverage(now: "Status") -> list[str]:
    covered = now.coverage
    if not covered.wanted:
        return []
    have = covered.wanted - covered.missing
    lines = [f"Coverage: {have:,} of {covered.wanted:,} real captures wanted."]
    if others := [origin for origin in now.counts.origins if origin != "real"]:
        lines[0] += f" The {' and '.join(others)} samples do not count."
    groups = {"rig": covered.by_rig, "device": covered.by_device, "lighting": covered.by_lighting}
    lines += [f"  by {title}: {_shares(group)}" for title, group in groups.items() if group]
    for kind, count in covered.recaptures.items():
        of_plan = f"{count.wanted - count.missing:,} of {count.wanted:,} wanted"
        lines.append(f"Recaptures, {kind}: {of_plan if count.wanted else f'{count.captures:,}'}.")
    return lines


def _describe_variety(variety: "Variety") -> list[str]:
    line = (
        f"Variety: a typical card's captures range over {variety.tilt_deg:.0f}° of tilt, "
        f"{variety.distance:.1f}× in distance and {variety.light:.1f}× in light."
    )
    return [f"{line} Too narrow: {', '.join(variety.narrow)}." if variety.narrow else line]


def _describe_the_rest(name: Path, now: "Status") -> list[str]:
    from pcdata.lab.status import amending_advice

    cards = [
        f"card {card.number:03d}: {_shares(card.missing | card.recaptures)}".replace(
            " any", " more"
        )
        for card in now.reshoot
    ]
    needed, free, left = now.disk.needed_bytes, now.disk.free_bytes, now.time_left
    minutes = max(1, round(left.seconds / 60))
    time = counted(minutes, "minute") if minutes < 120 else f"{minutes / 60:.0f} hours"
    pace = "at your pace so far" if left.at_own_pace else "one photo at a time"
    is_slow = not left.at_own_pace and left.seconds > _WORTH_FILMING_S
    return [
        *amending_advice(name, now.coverage),
        f"To shoot: {counted(len(now.reshoot), 'card')}.",
        *some(cards, 5),
        f"The rest will take about {time}, {pace}." + " Filming uncut sheets is quicker." * is_slow,
        f"It needs about {_size(needed)}; {_size(free)} is free."
        + " Make room first." * (needed > free),
    ]


def _next_step(name: Path, now: "Status") -> str:
    shoot = f"shoot, and `pcdata ingest {quoted(name)} PHOTOS`"
    if not now.cards and not now.sources:
        return f"Next: `pcdata cards {quoted(name)}`."
    if not now.sources:
        return f"Next: print {name / 'print/sheets.pdf'}, {shoot}."
    if not now.up_to_date:
        return f"These figures are out of date. Next: `pcdata build {quoted(name)}`."
    if now.counts.review:
        return f"Next: review the doubtful samples with `pcdata view {quoted(name)} --review`."
    if now.reshoot and now.coverage.unplanned_batches:
        return f"Next: name the batches' rigs as above, then `pcdata build {quoted(name)}`."
    if now.reshoot_list:
        return f"Next: print {name / 'print/reshoot.html'}, {shoot}."
    return f"Next: `pcdata evaluate {quoted(name)}` or `pcdata export {quoted(name)} --out DIR`."


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(1, round(count / 1e6))} MB"


def _shares(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())
