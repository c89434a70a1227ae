"""The `pcdata` command."""

import atexit
import errno
import gc
import importlib
import io
import os
import sys
from typing import Annotated, Any

import typer

from pcdata.model.errors import PcdataError
from pcdata.model.version import __version__

# In the order of the work, which is the order of the help.
COMMAND_MODULES = (
    "prepare", "capture", "curate", "subjects", "measure", "live", "publish", "simulate",
    "maintain",
)  # fmt: skip

_INTERRUPTED = 130
_WITHOUT_WASTE = {
    "PYDANTIC_DISABLE_PLUGINS": "__all__",  # no search of every installed package
    "OPENBLAS_THREAD_TIMEOUT": "4",  # idle threads sleep, where they would spin
    "OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER": "0",
    "OPENCV_THREAD_POOL_ACTIVE_WAIT_MAIN": "0",
}

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for module in COMMAND_MODULES:
    app.add_typer(importlib.import_module(f"pcdata.cli.{module}").app)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"pcdata {__version__}")
        raise typer.Exit


@app.callback(epilog="Example: pcdata build demo")
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Print faces on cards, photograph them, and get a labelled print/capture dataset."""


def main() -> None:
    for name, value in _WITHOUT_WASTE.items():
        os.environ.setdefault(name, value)
    # Frequent searches for garbage among many small objects waste time, as does a last one.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows pipes cannot carry every name otherwise
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if os.environ.get("NO_COLOR"):
        os.environ["TTY_COMPATIBLE"] = "0"  # or Rich would still make the help bold and dim
    try:
        _command()(prog_name="pcdata")
    except (PcdataError, OSError) as error:
        typer.echo(f"Error: {_sentence(error)}", err=True)
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            typer.echo(
                "Interrupted. Nothing was lost; the same command goes on from here.", err=True
            )
        raise


def _command() -> Any:
    """The whole command line. Its help names each value, where Typer would show a Python type."""
    root: Any = typer.main.get_command(app)
    for command in (root, *root.commands.values()):
        for parameter in command.get_params(typer.Context(command)):
            if parameter.param_type_name == "argument":
                parameter.display_type_rich = lambda ctx: None
            elif parameter.is_flag:
                parameter.metavar = ""
            else:
                parameter.metavar = parameter.metavar or parameter.name.split("_")[-1].upper()
    return root


def _sentence(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space and run the command again; nothing was lost."
    return f"{error}. Check that path and its permissions, then run the command again."
