"""The `tune` command."""

from adml.cli.options import Request, stage


@stage
def tune(request: Request) -> None:
    """Search settings with Optuna, in every fold."""
    raise NotImplementedError
