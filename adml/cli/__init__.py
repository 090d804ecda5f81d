"""The command line. Commands import what is heavy only when they run."""

import errno
import os
import signal
from typing import Any

import click

import adml
from adml import process
from adml.cli import stages, tools
from adml.errors import FROM_COMMAND_LINE, UserError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        before = FROM_COMMAND_LINE.set(True)
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            raise click.ClickException(
                f"{error}. Put that right and run again; finished work is kept."
            ) from None
        finally:
            FROM_COMMAND_LINE.reset(before)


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
    process.collect_less()
    if from_mlflow:
        _return_to_caller()
