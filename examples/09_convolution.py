# %% [markdown]
# # 9. Convolution
#
# A dense layer learns each place in the image apart. A *convolution* slides one small filter over
# all of it, so a stroke is found wherever it is. At each place it multiplies the pixels by the
# filter and adds them up.
#
# From here on, examples are in **rows**, as in PyTorch: (examples, channels, height, width).

# %%
from collections.abc import Callable

import numpy as np
from cnn import as_images, get_accuracy
from lesson import Array, load_digits, read_options, show

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

options = read_options()
train, test = load_digits(options.path)
digit = train.images[:1, None] / 255  # (1, 1, 28, 28)

edge = np.array([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]])
filters = np.stack([edge, edge.T])[:, None] / 3  # (2, 1, 3, 3): two filters, for one channel
maps = tg.conv2d(digit, filters)
show(tg.plots.feature_maps(maps, f"Upright and level edges of a {train.labels[0]}"), "09-edges.png")

# %% [markdown]
# Each filter makes one channel of the result. *Max pooling* then keeps the largest of each 2 × 2
# block, in each channel apart. It remembers that an edge was there, and forgets exactly where.

# %%
pooled = tg.max_pool2d(tg.relu(maps), 2)
print(f"image {digit.shape}, convolved {maps.shape}, pooled {pooled.shape}")
show(tg.plots.feature_maps(pooled, "After ReLU and pooling"), "09-pooled.png")

# %% [markdown]
# A convolutional network does both twice, flattens what is left, and ends in dense layers. It
# learns its filters. `nn` keeps the parameters for us.


# %%
def build_network(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, 6, kernel_size=5),  # (6, 24, 24)
        nn.ReLU(),
        nn.MaxPool2d(2),  # (6, 12, 12)
        nn.Conv2d(6, 16, kernel_size=5),  # (16, 8, 8)
        nn.ReLU(),
        nn.MaxPool2d(2),  # (16, 4, 4)
        nn.Flatten(),  # 256
        nn.Linear(256, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )


# %% [markdown]
# ## Experiment: one channel and three
#
# A grey image has one channel, and a colour image three: red, green and blue. `as_images` gives
# each digit an ink of its own. A filter has a slice for each channel and adds over all of them, so
# only the first layer changes.
#
# We take a step for every 32 digits, and let Adam choose its length for each weight.

# %%
accuracies = {}
for channels in (1, 3):
    tg.seed(options.seed)
    rng = np.random.default_rng(options.seed)
    model = build_network(channels)
    optimizer = tg.optim.Adam(model.parameters(), lr=0.005)
    for x, y in tg.data.batches(as_images(train.images, channels, rng), train.labels, size=32):
        optimizer.zero_grad()
        tg.cross_entropy(model(x), y).backward()
        optimizer.step()

    accuracies[channels] = get_accuracy(model, as_images(test.images, channels, rng), test.labels)
    weight = model.state_dict()["0.weight"]
    print(f"first filters {weight.shape}  test accuracy {accuracies[channels]:.2%}")
    show(tg.plots.filters(weight, "The first layer's filters"), f"09-filters-{channels}.png")

# %% [markdown]
# One pass over the digits beats the 500 passes of lesson 7. `cnn.py` trains a larger network for
# longer. For scale, published test errors on all of MNIST are 12.0% for a linear classifier, 1.6%
# for two layers with 800 hidden units, and 0.95% for the convolutional LeNet-5.
#
# ## Exercise: the gradient of a filter
#
# One filter `K` (3, 2, 2) slides over one colour image `X` (3, 6, 6), and makes `Z` (5, 5):
#
#     Z[i, j] = sum(K * X[:, i : i + 2, j : j + 2])
#
# `K` is used at every place, so `dK` has a share from each. The code below takes only the first.


# %%
def exercise(X: Array, dZ: Array) -> Array:
    return dZ[0, 0] * X[:, 0:2, 0:2]  # finish this


# %%
def grade(answer: Callable[..., Array]) -> tg.Report:
    rng = np.random.default_rng(0)
    X, K = rng.random((3, 6, 6)), Tensor(rng.normal(size=(3, 2, 2)), requires_grad=True)
    Z = tg.conv2d(X[None], K[None])[0, 0]
    J = tg.sum(Z**2)
    return tg.check_backward(J, {"dK": answer(X, 2 * Z.numpy())}, reveal=False, raises=False)


show(grade(exercise))
