"""A rig as YAML that a person can read and edit."""

import yaml

from pcdata.simulation.rig import Rig

_NOTES = {
    "picture_mm": "The long side at which a loose picture is printed.",
    "capture": "Five levels are a parameter's 1st, 12th, 50th, 88th and 99th percentile.\n"
    "# Numbers as keys are spatial frequencies, in cycles per millimetre.",
    "pose": "The framing of whole photos.",
    "links": "Which parameters vary together: each one's correlation with hidden causes\n"
    "# that are drawn once for a print, and with others that are drawn for every frame.",
}


def rig_text(rig: Rig) -> str:
    values = rig.model_dump(exclude={"links"})
    parts = [_part(key, _yaml({key: value})) for key, value in values.items()]
    if rig.links:
        lines = (
            f"  {key}: {{print: {list(link.print)}, frame: {list(link.frame)}}}\n"
            for key, link in rig.links.items()
        )
        parts.append(_part("links", "links:\n" + "".join(lines)))
    return "".join(parts)


def _part(key: str, text: str) -> str:
    return f"\n# {_NOTES[key]}\n{text}" if key in _NOTES else text


def _yaml(values: dict[str, object]) -> str:
    nested = any(isinstance(value, dict) for value in values.values())
    style = None if nested else False  # None puts the innermost lists on one line
    return yaml.safe_dump(
        values, sort_keys=False, default_flow_style=style, width=100, allow_unicode=True
    )
