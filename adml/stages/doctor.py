"""Check the installation, the store and its champions, and repair what can be."""

from adml.errors import UserError
from adml.models.runtime import resolve_device
from adml.tracking import registry, store
from adml.tracking.registry import Registry
from adml.tracking.runs import environment


def check_store() -> list[str]:
    lines = [environment()["adml.versions"], f"Device: {resolve_device('auto')}", *store.repair()]
    models, faults = Registry(store.connect()), []
    for name in models.names():
        champion = models.aliased(name, "champion")
        if champion and name.endswith(
            ("-classifier", "-encoder", "-generator")
        ):  # others may share the store
            if registry.REPLACES in champion.tags:
                with models.locked():
                    models.crown(name, (models.aliased(name, "champion") or champion).number)
                lines.append(f"Finished an interrupted promotion of {champion.uri}.")
            try:
                models.load(champion)
                lines.append(f"{champion.uri} loads.")
            except UserError as error:
                faults.append(f"{champion.uri}: {error}")
    if faults:
        raise UserError("\n".join(faults))
    return [*lines, "The store is in order."]


def check_model(model: str) -> list[str]:
    """A folder has no card, and needs no store."""
    if registry.is_folder(model):
        loaded = registry.load(model)
        about = loaded.stored["cohort"]
        cohort = f"{'simulated ' * about['simulated']}cohort {about['name']} ({', '.join(loaded.classes)})"
        rows = "holds" if loaded.stored["facts"]["holds_rows"] else "holds no"
        card = f"A {loaded.kind} for the {cohort}. It {rows} subject rows."
    else:
        models = Registry(store.connect(create=False))
        version = models.resolve(model)
        loaded, card, model = models.load(version), version.card, version.uri
    return [card, "", f"{model} loads.", "Columns:", *loaded.table.inputs]
