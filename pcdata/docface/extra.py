"""Saying how to get what the base install lacks. No torch is needed."""

from importlib.util import find_spec

from pcdata.model.errors import PcdataError


def require_extra(*more: str) -> None:
    missing = [name for name in ("torch", "safetensors", *more) if not find_spec(name)]
    if missing:
        raise PcdataError(
            f"DocFace needs {' and '.join(missing)}, which the base install leaves out. "
            'In pcdata\'s folder, run `pip install ".[docface]"`.'
        )
