"""Time the Python interface in a folder that benchmarks.commands has filled. Prints seconds by name."""

import json
import time
from contextlib import contextmanager

import pandas as pd

seconds = {}


@contextmanager
def timing(name: str):
    began = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - began


def main() -> None:
    import mlflow

    import adml

    table, new = pd.read_csv("table.csv"), pd.read_csv("new.csv")
    for estimator in (adml.GraphFusionClassifier, adml.MFFGCNClassifier):
        model = estimator().set_params(bagging__splits=1)
        with timing(f"`{estimator.__name__}.fit`, one member"):
            model.fit(table.drop(columns=["id", "dx"]), table["dx"])
    with timing("`adml.run`, all reused"):
        adml.run("table.csv", label="dx", id="id")
    with timing("`adml.load` and `predict`, 10,000 rows, graph_fusion"):
        adml.load("models:/table-classifier@graph_fusion").predict(new)
    with timing("`mlflow.pyfunc`: load graph_fusion"):
        model = mlflow.pyfunc.load_model("models:/table-classifier@graph_fusion")
    with timing("its `predict`, 10,000 rows"):
        model.predict(new)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
