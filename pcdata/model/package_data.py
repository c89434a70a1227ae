"""Where the shipped folders `capture_rigs/` and `schemas/` are."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name
