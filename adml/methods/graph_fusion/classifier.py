"""The first paper's method: a generator, encoders pretrained on its samples, and a head on real subjects."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from adml.methods.baselines.forests import BoostingClassifier, ExtraTreesClassifier
from adml.methods.baselines.linear import LogisticClassifier
from adml.methods.baselines.svm import WeightedSVMClassifier
from adml.methods.graph_fusion.encoders import Encoder, Encoders, fit_encoders
from adml.methods.graph_fusion.generator import Generator, fit_generator
from adml.methods.graph_fusion.head import Head, HeadNetwork, fit_head
from adml.models.base import Classifier
from adml.models.runtime import Scorer
from adml.models.settings import default
from adml.models.state import State
from adml.models.steps import Step
from adml.models.training import on_arrays, restored

TEACHERS = (
    LogisticClassifier,
    WeightedSVMClassifier,
    BoostingClassifier,
    ExtraTreesClassifier,
)


@dataclass(kw_only=True, repr=False, eq=False)
class GraphFusionClassifier(Classifier):
    """Graph Transformers pretrained on diffusion-generated subjects, frozen, and fused by a small network."""

    generator: Generator = default(Generator())
    encoder: Encoder = default(Encoder())
    head: Head = default(Head())

    def steps(self) -> tuple[Step, ...]:
        needs = [Step("generator", fit_generator, self.generator)] if self.encoder.rows == "synthetic" else []
        if self.encoder.labels == "teacher" and self.encoder.rows != "none":
            needs += [step for teacher in TEACHERS for step in teacher().steps()]
        encoders = Step("encoders", fit_encoders, self.encoder, tuple(needs))
        return encoders, Step("head", fit_head, self.head, (encoders,))

    def scorer(self, rows: np.ndarray | None, *states: State) -> Scorer:
        pretrained, fitted = states
        encoders = Encoders(pretrained)
        if "encoders" in fitted:
            restored(encoders, fitted["encoders"])
        head = HeadNetwork(len(fitted["weights"]["centre"]), fitted["classes"], self.head)
        return on_arrays(nn.Sequential(encoders, restored(head, fitted["weights"])))
