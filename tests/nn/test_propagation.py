import pytest
import torch

from adml.nn.mffgcn import Branch, View
from adml.nn.propagation import Edges, squared_lengths


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def random_edges(n_receivers, n_senders):
    """Of uneven degree, with a node that hears nobody and one that nobody hears."""
    mask = (torch.rand(n_receivers, n_senders) < 0.4).fill_diagonal_(False)
    mask[1] = mask[:, 2] = False
    return Edges(mask.nonzero().T, (n_receivers, n_senders))


def test_gradients_match_finite_differences():
    edges = random_edges(5, 7)
    metric, b, weight = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((3, 3), (7, 3), (len(edges.senders),))
    )
    assert torch.autograd.gradcheck(edges.sum, (b,))
    assert torch.autograd.gradcheck(edges.sum, (b, weight))
    assert torch.autograd.gradcheck(squared_lengths, (torch.randn(3, 9).double(), metric))


@pytest.mark.parametrize("reach", [None, 2.0])
def test_a_branch_and_its_gradients_equal_pygs(reach):
    from torch_geometric.nn import GCNConv

    x, edges = torch.randn(12, 4), random_edges(12, 12)
    branch = Branch(4, 6, reach=reach, root=False, dropout=(0, 0))
    for parameter in branch.parameters():
        parameter.data.add_(0.2 * torch.randn_like(parameter))
    expected, weight = x, None
    if reach:
        gap = (x[edges.receivers] - x[edges.senders]) @ branch.metric
        weight = torch.exp(-gap.square().sum(1) / (2 * reach**2))
    for layer, bias in zip(branch.layers, branch.biases):
        conv = GCNConv(layer.in_features, layer.out_features)
        conv.lin.weight, conv.bias = layer.weight, bias
        expected = conv(expected, torch.stack([edges.senders, edges.receivers]).long(), weight).relu()
    found, _ = branch(View(x, edges, edges.gaps(x, x)))
    torch.testing.assert_close(found, expected)
    ours, theirs = (
        torch.autograd.grad(z.square().sum(), list(branch.parameters())) for z in (found, expected)
    )
    torch.testing.assert_close(ours, theirs)
    assert all(gradient.any() for gradient in ours)


def test_a_listener_with_a_training_subjects_links_gets_its_output():
    x, edges = torch.randn(12, 4), random_edges(12, 12)
    branch = Branch(4, 6, reach=2.0, root=True, dropout=(0, 0))
    z, sent = branch(View(x, edges, edges.gaps(x, x)))
    first = Edges(torch.stack([edges.receivers, edges.senders])[:, edges.receivers < 4], (4, 12))
    torch.testing.assert_close(branch(View(x[:4], first, first.gaps(x[:4], x)), sent)[0], z[:4])
