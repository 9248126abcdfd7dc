import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence
from torch.testing import assert_close

from orthogon.nn import OrthogonalRNN, RiemannianSGD, bake, param_groups
from orthogon.nn.recurrent import _rnn

MAPS = ["exp", "cayley", "householder", "givens", "riemannian"]


def oracle(rnn, x, hx):
    last = []
    for layer, h in zip(rnn.layers, hx, strict=True):
        W, states = layer.recurrent_weight, []
        for step in x:
            z = h @ W.T + step @ layer.input_weight.T
            states.append(h := z.sign() * (z.abs() + layer.bias).relu())
        x = torch.stack(states)
        last.append(h)
    return x, torch.stack(last)


@given(
    steps=st.integers(1, 5),
    batch=st.sampled_from([1, 2, 5, 13, 140]),
    size=st.sampled_from([1, 3, 8, 17, 40]),
    layers=st.integers(1, 2),
    map=st.sampled_from(MAPS),
    dtype=st.sampled_from([torch.float32, torch.float64]),
)
def test_values_and_gradients_agree_with_a_plain_loop(steps, batch, size, layers, map, dtype):
    check_against_a_plain_loop(steps, batch, size, layers, map, dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("steps", "batch", "size"), [(1, 16, 64), (4, 11, 101), (3, 530, 65)])
def test_wide_rotations_act_with_no_matrix(steps, batch, size, dtype, monkeypatch):
    monkeypatch.delattr(_rnn, "recur")
    check_against_a_plain_loop(steps, batch, size, 2, "givens", dtype)


def check_against_a_plain_loop(steps, batch, size, layers, map, dtype):
    torch.manual_seed(size)
    rnn = OrthogonalRNN(3, size, layers, map=map, dtype=dtype)
    for layer in rnn.layers:
        layer.bias.data.uniform_(-1, 0)
    x, hx = (
        torch.randn(s, dtype=dtype, requires_grad=True)
        for s in [(steps, batch, 3), (layers, batch, size)]
    )
    results = []
    for output, last in (rnn(x, hx), oracle(rnn, x, hx)):
        loss = output.sin().mean() + last.cos().mean()
        results.append(
            (
                output,
                last,
                torch.autograd.grad(loss, [x, hx, *rnn.parameters()], materialize_grads=True),
            )
        )
    tolerance = 2e-4 if dtype is torch.float32 else 1e-11
    assert_close(*results, atol=tolerance, rtol=tolerance)


def test_modrelu_at_zero_and_with_a_positive_bias(path):
    rnn = OrthogonalRNN(1, 1)
    rnn.layers[0].input_weight.data.fill_(1)
    rnn.layers[0].bias.data.fill_(0.5)
    assert rnn(torch.tensor([[[-1.0], [0], [2]]]))[0].flatten().tolist() == [-1.5, 0, 2.5]


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (5, 4, 3)])
def test_shapes_are_those_of_torchs_rnn(batch_first, shape):
    ours, theirs = (kind(3, 7, 2, batch_first=batch_first) for kind in (OrthogonalRNN, nn.RNN))
    x = torch.randn(shape)
    assert [t.shape for t in ours(x)] == [t.shape for t in theirs(x)]
    axis = int(batch_first and len(shape) == 3)
    early, late = x.split([2, x.shape[axis] - 2], axis)
    first, hx = ours(early)
    second, last = ours(late, hx)
    assert_close((torch.cat([first, second], axis), last), ours(x))


@pytest.mark.parametrize("lengths", [(5, 3, 1), (2, 5, 2, 4)])
def test_packed_sequences_end_at_their_own_lengths(lengths):
    rnn, hx = OrthogonalRNN(3, 4, 2, batch_first=True), torch.randn(2, len(lengths), 4)
    sequences = [torch.randn(n, 3) for n in lengths]
    output, last = rnn(pack_sequence(sequences, enforce_sorted=len(lengths) == 3), hx)
    for i, (sequence, states) in enumerate(zip(sequences, unpack_sequence(output), strict=True)):
        assert_close((states, last[:, i]), rnn(sequence, hx[:, i]))


def torchs_twin(ours, **options):
    theirs = nn.RNN(3, 4, 2, dtype=torch.float64, **options)
    for layer, weights in zip(ours.layers, theirs.all_weights, strict=True):
        values = layer.input_weight, layer.recurrent_weight, layer.bias, torch.zeros(4)
        for weight, value in zip(weights, values, strict=False):
            weight.data.copy_(value)
    return theirs


@pytest.mark.any_isa
@pytest.mark.parametrize("nonlinearity", ["tanh", "relu"])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("dropout", [0, 0.5])
def test_torchs_arguments_give_torchs_results(nonlinearity, bias, bidirectional, dropout):
    options = {"nonlinearity": nonlinearity, "bias": bias, "bidirectional": bidirectional}
    options |= {"dropout": dropout, "batch_first": True}
    ours = OrthogonalRNN(3, 4, 2, dtype=torch.float64, **options)
    theirs = torchs_twin(ours, **options)
    ours.flatten_parameters()
    for name in (*options, "input_size", "hidden_size", "num_layers", "mode", "proj_size"):
        assert getattr(ours, name) == getattr(theirs, name)
    x = torch.randn(3, 5, 3, dtype=torch.float64, requires_grad=True)
    hx = torch.randn(len(ours.layers), 3, 4, dtype=torch.float64)

    def run(rnn, *others):
        torch.manual_seed(1)  # both then drop the same outputs
        output, last = rnn.train()(x, hx)
        alone = rnn.eval()(x[0])
        packed, ends = rnn(pack_sequence([x[0, :2], x[1], x[2, :4]], enforce_sorted=False), hx)
        results = output, last, *alone, packed.data, ends
        return results, torch.autograd.grad(sum(y.sin().sum() for y in results), [x, *others])

    first = ours.layers[0]
    assert_close(
        run(ours, first.input_weight, *[first.bias] * bias),
        run(theirs, *theirs.all_weights[0][::2]),
    )


def test_modrelu_without_a_bias_is_linear_at_zero_too():
    rnn, x = OrthogonalRNN(3, 4, bias=False), torch.zeros(1, 3, requires_grad=True)
    assert_close(torch.autograd.grad(rnn(x)[0].sum(), x)[0][0], rnn.layers[0].input_weight.sum(0))


@pytest.mark.any_isa
@pytest.mark.parametrize("map", MAPS)
@pytest.mark.parametrize(("init", "largest"), [("henaff", math.pi), ("cayley", 1)])
def test_each_start_is_orthogonal_with_its_angles(map, init, largest):
    W = OrthogonalRNN(1, 191, map=map, init=init).layers[0].recurrent_weight.detach()
    assert_close(W.T @ W, torch.eye(191))
    if map in ("exp", "householder", "riemannian"):
        assert 0.9 * largest < torch.linalg.eigvals(W).angle().abs().max() < largest + 1e-5
    if map == "givens":
        assert W.count_nonzero() == 191**2


def test_the_cayley_map_is_scornns():
    layer = OrthogonalRNN(1, 6, map="cayley").layers[0]
    X, one = layer.recurrent.generator.data.normal_(), torch.eye(6)
    A, D = (X - X.T) / 2, torch.tensor([1.0, 1, 1, -1, -1, -1]).diag()
    assert_close(layer.recurrent_weight, torch.linalg.solve(one + A, one - A) @ D)


@pytest.mark.parametrize("size", [40, 200])
def test_threads_change_no_byte(size):
    # With one input and this map, no sum is left to BLAS.
    rnn, x, before, results = (
        OrthogonalRNN(1, size, map="givens"),
        torch.randn(30, 50, 1),
        torch.get_num_threads(),
        [],
    )
    for n_threads in (1, 3):
        torch.set_num_threads(n_threads)
        results.append(rnn(x)[0])
    torch.set_num_threads(before)
    assert torch.equal(*results)


@pytest.mark.any_isa
def test_another_optimiser_cannot_take_the_riemannian_matrix_off_the_group_silently():
    rnn, x = OrthogonalRNN(3, 16, map="riemannian"), torch.randn(5, 2, 3)
    rnn(x)[0].sum().backward()
    RiemannianSGD(rnn.parameters(), 0.1).step()
    rnn(x)
    torch.optim.Adam(rnn.parameters(), 1e-4).step()
    with pytest.raises(RuntimeError, match=r"left the orthogonal group.*RiemannianSGD"):
        rnn(x)


@pytest.mark.any_isa
def test_it_learns_to_copy():
    symbols, n, delay = 4, 3, 20
    rnn, head = OrthogonalRNN(symbols + 2, 48, batch_first=True), nn.Linear(48, symbols)
    optimizer = torch.optim.RMSprop(param_groups(nn.ModuleList([rnn, head]), 3e-3, 3e-4))

    def recall(batch):
        wanted = torch.randint(symbols, (batch, n))
        tokens = torch.full((batch, n + delay + n), symbols)
        tokens[:, :n], tokens[:, -n] = wanted, symbols + 1
        return head(rnn(nn.functional.one_hot(tokens).float())[0][:, -n:]).mT, wanted

    for _ in range(300):
        optimizer.zero_grad()
        nn.functional.cross_entropy(*recall(32)).backward()
        optimizer.step()
    scores, wanted = recall(500)
    assert (scores.argmax(1) == wanted).float().mean() > 0.99


def test_a_second_derivative_and_bad_input_are_refused():
    rnn, x = OrthogonalRNN(3, 4), torch.randn(5, 2, 3, requires_grad=True)
    (first,) = torch.autograd.grad(rnn(x)[0].sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="only first derivatives"):
        first.square().sum().backward()
    with pytest.raises(ValueError, match=r"hx must have shape \(1, 2, 4\), got \(2, 4\)"):
        rnn(x, torch.zeros(2, 4))
    with pytest.raises(ValueError, match="one or more steps"):
        rnn(x[:0])
    with pytest.raises(RuntimeError, match="baked"):
        bake(rnn).reset_parameters()
    for change in ({"map": "qr"}, {"init": "zeros"}, {"nonlinearity": "gelu"}):
        with pytest.raises(ValueError, match="must be one of"):
            OrthogonalRNN(3, 4, **change)
    with pytest.raises(ValueError, match=r"from 0 to 1, got 1\.5"):
        OrthogonalRNN(3, 4, dropout=1.5)
