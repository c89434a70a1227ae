"""Users' text in the commands that pcdata suggests, which people paste into a shell."""

import shlex
import subprocess
import sys


def quoted(word: object) -> str:
    text = str(word)
    return subprocess.list2cmdline([text]) if sys.platform == "win32" else shlex.quote(text)
