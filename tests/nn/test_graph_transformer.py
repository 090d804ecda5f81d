import numpy as np
import pytest
import torch
from torch_geometric.nn import TransformerConv
from torch_geometric.utils import add_self_loops

from adml.nn.graph_transformer import GraphTransformer, tile
from adml.nn.layers import Dropout


def random_graph(seed):
    """Directed, with several components and some isolated nodes."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 40))
    part = rng.integers(5, size=n)
    linked = (part[:, None] == part) & (rng.random((n, n)) < 0.4) & ~np.eye(n, dtype=bool)
    return n, np.argwhere(linked).T


def network(n, edges, **options):
    sizes = {"d": 8, "d_embedding": 6, "n_heads": 3, "n_layers": 3, "dropout": 0, "max_pool": True}
    return GraphTransformer(np.arange(2 * n).reshape(n, 2), edges, **(sizes | options))


def through_pyg(ours, x, edges):
    """The same weights in PyG's layer, which also has a key bias."""
    edges, pooled = add_self_loops(torch.from_numpy(edges), num_nodes=x.shape[1] // 2)[0], []
    convs = [
        TransformerConv(a.query.in_features, a.d_head, a.n_heads, root_weight=False).double()
        for a in ours.layers
    ]
    for conv, layer in zip(convs, ours.layers):
        conv.lin_query, conv.lin_value, conv.lin_key.weight = layer.query, layer.value, layer.key.weight
    for row in x:
        h = row.view(-1, 2)
        for conv, layer in zip(convs, ours.layers):
            h = layer.out(conv(h, edges)).relu()
        pooled.append(h.max(0).values)
    return torch.stack(pooled)


@pytest.mark.parametrize("seed", range(6))
def test_outputs_and_gradients_equal_pygs(seed):
    torch.manual_seed(seed)
    n, edges = random_graph(seed)
    ours = network(n, edges, node_identity=False).double()
    x, direction = 3 * torch.randn(4, 2 * n).double(), torch.randn(4, 6).double()
    fast, reference = ours(x), through_pyg(ours, x, edges)
    assert fast.abs().max() > 0
    torch.testing.assert_close(fast, reference, rtol=0, atol=1e-10)
    gradients = [
        torch.autograd.grad((out * direction).sum(), list(ours.parameters())) for out in (fast, reference)
    ]
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_tiles_hold_every_node_and_edge_once(seed):
    n, edges = random_graph(seed)
    places, linked = tile(n, edges)
    assert sorted(places[places >= 0]) == list(range(n))
    found = {(places[t, j], places[t, i]) for t, i, j in np.argwhere(linked) if i != j}
    assert found == set(map(tuple, edges.T))


@pytest.mark.parametrize("identity", [False, True])
def test_swapping_two_items_of_a_domain_matters_only_with_node_identity(identity):
    torch.manual_seed(0)
    model, x = network(2, np.array([[0, 1], [1, 0]]), node_identity=identity), torch.randn(5, 4)
    assert torch.allclose(model(x), model(x.roll(2, 1)), atol=1e-6) != identity


def test_dropout_has_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = Dropout(0.3)(torch.ones(25_001, 8))
    np.testing.assert_allclose((kept == 0).float().mean(0), 0.3, atol=0.015)
    assert kept.mean().item() == pytest.approx(1, abs=0.01)
