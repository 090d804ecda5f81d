"""Check the installation, the store and its champions, and repair what can be."""

from adml.errors import UserError
from adml.models.served import ServedClassifier
from adml.models.steps import resolve_device
from adml.tracking import store
from adml.tracking.registry import Registry, Version
from adml.tracking.runs import environment


def check_store() -> list[str]:
    lines = [environment()["adml.versions"], f"Device: {resolve_device('auto')}", *store.repair()]
    registry = Registry(store.connect())
    faults = []
    for name in registry.names():
        if champion := registry.aliased(name, "champion"):
            try:
                lines.append(_check(registry, champion))
            except UserError as error:
                faults.append(f"{champion.uri}: {error}")
    if faults:
        raise UserError("\n".join([*faults, "`adml run` on that cohort makes the model again."]))
    return [*lines, "The store is in order."]


def check_model(model: str) -> list[str]:
    registry = Registry(store.connect(create=False))
    version = registry.resolve(model)
    return [version.card, "", _check(registry, version), "Columns:", *registry.load(version).table.inputs]


def _check(registry: Registry, version: Version) -> str:
    loaded = registry.load(version)
    if isinstance(loaded, ServedClassifier) and not loaded.reproduces_checks():
        raise UserError("It does not reproduce its check predictions.")
    return f"{version.uri} loads."
