"""The shape of the source, and what importing it may do."""

import ast
import sys
from collections import Counter

from tests.support import ROOT, finish

SOURCE = sorted((ROOT / "adml").rglob("*.py"))


def test_no_folder_is_a_heap():
    assert max(Counter(path.parent for path in SOURCE if path.name != "__init__.py").values()) <= 12


def test_no_two_classes_share_a_name():
    nodes = (node for path in SOURCE for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_importing_adml_changes_no_logger_collector_or_warning(tmp_path):
    script = """
import gc, importlib, logging, os, pkgutil, sys, warnings
import mlflow, optuna
def state():
    levels = [logging.getLogger(name).level for name in (None, "mlflow", "optuna")]
    filters = [each for each in warnings.filters if "Sparse" in str(each)]
    variables = {name for name in os.environ if "MLFLOW" in name}
    return levels, filters, gc.get_threshold(), gc.get_freeze_count(), variables
before, loaded = state(), []
sys.addaudithook(lambda event, arguments: event == "ctypes.dlsym" and loaded.append(arguments[1]))
import adml
for module in pkgutil.walk_packages(adml.__path__, "adml."):
    if module.name != "adml.engine.preload":  # only the fork server imports that
        importlib.import_module(module.name)
assert state() == before and "mallopt" not in loaded, (state(), before)
"""
    finish(tmp_path, sys.executable, "-c", script)
