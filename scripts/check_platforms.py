"""Check that pip could install pcdata on each platform that the README names."""

import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parent.parent / "pyproject.toml"
PLATFORMS = [  # with the oldest macOS
    ("x86_64-manylinux_2_28", ""),
    ("aarch64-manylinux_2_28", ""),
    ("x86_64-pc-windows-msvc", ""),
    ("aarch64-apple-darwin", "14.0"),
    ("x86_64-apple-darwin", "13.0"),
]
# Everything else must come as a wheel.
FROM_SOURCE = ["dlib", "fiftyone-db"]


def main():
    for platform, macos in PLATFORMS:
        command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", PROJECT]
        command += ["--python-platform", platform, "--python-version", "3.11"]
        command += ["--only-binary", ":all:", *(f"--no-binary={name}" for name in FROM_SOURCE)]
        environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos}
        if subprocess.run(command, env=environment, stdout=subprocess.DEVNULL).returncode:
            sys.exit(f"The dependencies do not resolve for {platform} {macos}")
        print(f"The dependencies resolve for {platform} {macos}")


if __name__ == "__main__":
    main()
