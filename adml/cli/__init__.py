"""The command line. Commands import what is heavy only when they run."""

import errno
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import click

import adml
from adml.cli import stages, tools
from adml.errors import UserError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            except Exception:
                with _store_errors():
                    raise
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            raise click.ClickException(
                f"{error}. Put that right and run again; finished work is kept."
            ) from None


def _store_errors() -> AbstractContextManager:
    store = sys.modules.get("adml.tracking.store")  # only a command that loaded it can have failed in it
    return store.explained() if store else nullcontext()


def _return_to_caller() -> None:
    """`mlflow run` starts us in the project's folder. Paths are meant from where the user typed it."""
    import psutil

    for parent in psutil.Process().parents():
        if parent.environ().get("MLFLOW_RUN_ID") != os.environ["MLFLOW_RUN_ID"]:
            return os.chdir(parent.cwd())


@click.group(cls=_Commands, commands=[*stages.COMMANDS, *tools.COMMANDS])
@click.version_option(adml.__version__)
@click.option("--from-mlflow", is_flag=True, hidden=True)
def main(from_mlflow: bool) -> None:
    """Honestly evaluated Alzheimer's classifiers from your own cohort tables. For research use only."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as for Ctrl-C: stop workers, close runs
    adml.collect_less()
    if from_mlflow:
        _return_to_caller()
