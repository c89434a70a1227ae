"""Having FiftyOne delete what is its own, as only it knows where all the parts lie.

It runs in a process of its own: FiftyOne has one database for each, and the caller may be using it.
"""

import subprocess
import sys
from typing import Literal

from pcdata.fiftyone_app.connection import SAFE_SETTINGS, configured
from pcdata.fiftyone_app.database import without_password
from pcdata.fiftyone_app.internals import connected
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError


class Deletion(Frozen):
    uri: str
    database: str
    datasets: list[str]
    what: Literal["datasets", "runs"]

    def carry_out(self) -> None:
        """Raises if FiftyOne fails. The request goes through a pipe, as it may hold a password."""
        command = [sys.executable, "-P", "-m", __name__]
        done = subprocess.run(command, input=self.model_dump_json().encode(), capture_output=True)
        if done.returncode:
            address = without_password(self.uri)
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise PcdataError(
                f"FiftyOne could not delete from {address} ({said.replace(self.uri, address)}). "
                "Correct that, then run this command again."
            )


def _delete(asked: Deletion) -> None:
    settings = {"database_uri": asked.uri, "database_name": asked.database}
    with configured(SAFE_SETTINGS | settings), connected():
        import fiftyone

        for dataset in map(fiftyone.load_dataset, asked.datasets):
            if asked.what == "datasets":
                dataset.delete()
            else:
                dataset.delete_brain_runs()
                dataset.delete_runs()


if __name__ == "__main__":
    _delete(Deletion.model_validate_json(sys.stdin.buffer.read()))
