"""From the same weights, in float64, models and layers give PyTorch's numbers."""

import functools

import numpy as np
import pytest

import tinygrad_edu as tg

torch = pytest.importorskip("torch")
safetensors_torch = pytest.importorskip("safetensors.torch")

close = functools.partial(np.testing.assert_allclose, rtol=0, atol=1e-9)


# Each model is written once: `nn` is ours or PyTorch's, and `wide` asks either for float64.


def mlp(nn, wide):
    hidden = nn.Linear(4, 8, **wide), nn.ReLU(), nn.Linear(8, 8, **wide), nn.Tanh()
    return nn.Sequential(*hidden, nn.Linear(8, 3, bias=False, **wide))


def cnn(nn, wide):
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3, padding="same", **wide), nn.BatchNorm2d(4, **wide), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Conv2d(4, 6, (3, 2), groups=2, **wide), nn.AvgPool2d(2)),
        *(nn.Flatten(), nn.BatchNorm1d(6, **wide), nn.Linear(6, 3, **wide)),
    )


def rnn(nn, wide):
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.read, self.carry = nn.Linear(4, 8, **wide), nn.Linear(8, 8, **wide)
            self.head = nn.Linear(8, 3, **wide)

        def forward(self, x):
            h = self.read(x[:, 0]).tanh()
            for time in range(1, x.shape[1]):
                h = (self.read(x[:, time]) + self.carry(h)).tanh()
            return self.head(h)

    return Recurrent()


def attention(nn, wide):
    class Attention(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.norm = nn.Embedding(3, 8, **wide), nn.LayerNorm(8, **wide)
            self.maps = nn.ModuleList([nn.Linear(8, 8, **wide) for _ in range(3)])
            self.head = nn.Sequential(nn.GELU(approximate="tanh"), nn.Linear(8, 3, **wide))
            self.head[1].weight = self.embed.weight  # tied, as in language models

        def forward(self, tokens):
            x = self.embed(tokens)
            q, k, v = (f(self.norm(x)).reshape(-1, 5, 2, 4).swapaxes(1, 2) for f in self.maps)
            mixed = (q @ k.mT / 2).softmax(-1) @ v
            return self.head((x + mixed.swapaxes(1, 2).reshape(x.shape)).mean(1))

    return Attention()


rng = np.random.default_rng(0)
LABELS = rng.integers(3, size=6)
INPUTS = {
    mlp: rng.normal(size=(6, 4)),
    cnn: rng.normal(size=(6, 3, 8, 8)),
    rnn: rng.normal(size=(6, 5, 4)),
    attention: rng.integers(3, size=(6, 5)),
}
each_model = pytest.mark.parametrize("build", INPUTS)


def both(build):
    torch.manual_seed(0)
    tg.seed(0)
    return build(tg.nn, {"dtype": np.float64}), build(torch.nn, {"dtype": torch.float64})


def losses(model, optimizer, cross_entropy, x, y):
    for _ in range(20):
        optimizer.zero_grad()
        loss = cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        yield loss.item()


def assert_same_state(ours, theirs):
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert list(dict(ours.named_parameters())) == list(dict(theirs.named_parameters()))
    for name, value in theirs.state_dict().items():
        close(ours.state_dict()[name].numpy(), value.numpy(), strict=True)


def assert_same_training(build, optimizer, options):
    (ours, theirs), x = both(build), INPUTS[build]
    ours.load_state_dict(theirs.state_dict())
    our_optimizer = getattr(tg.optim, optimizer)(ours.parameters(), **options)
    their_optimizer = getattr(torch.optim, optimizer)(theirs.parameters(), **options)
    data = torch.tensor(x), torch.tensor(LABELS)
    expected = list(losses(theirs, their_optimizer, torch.nn.functional.cross_entropy, *data))
    close(list(losses(ours, our_optimizer, tg.cross_entropy, x, LABELS)), expected)
    assert expected[-1] < expected[0]
    assert_same_state(ours, theirs)
    close(ours.eval()(x).numpy(), theirs.eval()(data[0]).detach())


@each_model
def test_a_model_follows_pytorchs_losses(build):
    assert_same_training(build, "SGD", {"lr": 0.05, "momentum": 0.9})


ADAM = [{"betas": (0.8, 0.5)}, {"eps": 0.01}, {"amsgrad": True, "betas": (0.9, 0.5)}]
OPTIONS = {
    "SGD": [
        {"momentum": 0.9},
        {"momentum": 0.9, "dampening": 0.3},
        {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1},
    ],
    "RMSprop": [{"alpha": 0.8}, {"eps": 0.01}, {"momentum": 0.5}, {"centered": True}],
    "Adam": ADAM,
    "AdamW": ADAM,
}
COMMON = [{}, {"lr": 0.02}, {"weight_decay": 0.1}]


@pytest.mark.parametrize(
    ("optimizer", "options"),
    [(name, options) for name, own in OPTIONS.items() for options in COMMON + own],
    ids=str,
)
def test_an_optimiser_follows_pytorchs_losses(optimizer, options):
    assert_same_training(mlp, optimizer, options)


@each_model
def test_our_file_loads_in_pytorch(build, tmp_path):
    ours, theirs = both(build)
    ours(INPUTS[build])  # so that batch norm has statistics to save
    tg.save(ours.state_dict(), tmp_path / "model")
    theirs.load_state_dict(safetensors_torch.load_file(tmp_path / "model"))
    assert_same_state(ours, theirs)


@each_model
def test_pytorchs_file_loads_here(build, tmp_path):
    ours, theirs = both(build)
    theirs(torch.tensor(INPUTS[build]))
    untied = {name: value.clone() for name, value in theirs.state_dict().items()}
    safetensors_torch.save_file(untied, tmp_path / "model", {"format": "pt"})
    ours.load_state_dict(tg.load(tmp_path / "model"))
    assert_same_state(ours, theirs)


def test_files_that_we_cannot_read_name_the_fix(tmp_path):
    torch.save({"w": torch.ones(2)}, tmp_path / "pickled")
    with pytest.raises(ValueError, match="save_file"):
        tg.load(tmp_path / "pickled")
    safetensors_torch.save_file({"w": torch.ones(2).bfloat16()}, tmp_path / "short")
    with pytest.raises(ValueError, match=r"w as BF16\. Save it as float32"):
        tg.load(tmp_path / "short")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("BatchNorm1d", (3, 0.1, 0.3)),
        ("BatchNorm1d", (3, 1e-5, None)),
        ("BatchNorm1d", (3, 1e-5, 0.1, False)),
        ("BatchNorm1d", (3, 1e-5, 0.1, True, False)),
        ("LayerNorm", ((3, 4), 0.1)),
        ("LayerNorm", (4, 1e-5, False)),
        ("LayerNorm", (4, 1e-5, True, False)),
        ("LeakyReLU", (0.2,)),
        ("Flatten", (0, 1)),
        *[(name, (1,)) for name in ("Softmax", "LogSoftmax", "Identity")],
        *[(name, ()) for name in ("Sigmoid", "Softplus", "SiLU")],
    ],
    ids=str,
)
def test_a_layer_gives_pytorchs_values_and_gradients(name, arguments):
    ours, theirs = both(
        lambda nn, wide: getattr(nn, name)(*arguments, **(wide if "Norm" in name else {}))
    )
    rng = np.random.default_rng(1)
    for training in True, True, False:
        x = rng.normal(2, 3, size=(5, 3, 4))
        a, b = tg.Tensor(x, requires_grad=True), torch.tensor(x, requires_grad=True)
        our_out, their_out = ours.train(training)(a), theirs.train(training)(b)
        close(our_out.numpy(), their_out.detach())
        seed = rng.normal(size=our_out.shape)
        our_out.backward(seed)
        their_out.backward(torch.tensor(seed))
        for p, q in zip([a, *ours.parameters()], [b, *theirs.parameters()], strict=True):
            close(p.grad.numpy(), q.grad)
    assert_same_state(ours, theirs)


@pytest.mark.parametrize(
    ("name", "sizes"), [("Linear", (50, 2000)), ("Conv2d", (4, 2000, 3)), ("Embedding", (99, 99))]
)
def test_first_weights_are_spread_as_pytorchs(name, sizes):
    ours, theirs = both(lambda nn, wide: getattr(nn, name)(*sizes))
    for p, q in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert (p.shape, p.dtype) == (q.shape, np.float32)
        assert p.std().item() == pytest.approx(q.std().item(), rel=0.05)
