"""The shipped folders `capture_rigs/` and `schemas/`."""

from pathlib import Path

DEFAULT_RIG = "office-laser"


def shipped_folder(name: str) -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def preset_names() -> list[str]:
    return sorted(path.stem for path in shipped_folder("capture_rigs").glob("*.yaml"))
