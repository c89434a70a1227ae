"""Run a command for as long as this process's input stays open.

However the parent ends, even by a kill, its end of the pipe closes and the command stops.
"""

import os
import subprocess
import sys
import threading


def main(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.terminate()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
