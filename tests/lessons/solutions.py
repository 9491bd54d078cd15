"""A right answer to each lesson's exercise. If you are learning, try the exercise first."""

import numpy as np

import tinygrad_edu as tg


def logistic_regression(X, Y, A):
    dZ = A - Y
    return {"dZ": dZ, "dW": dZ @ X.T / X.shape[1], "db": dZ.mean(axis=1, keepdims=True)}


def shapes_and_vectorising(dZ2, A1):
    return {"dW2": dZ2 @ A1.T / A1.shape[1], "db2": dZ2.mean(axis=1, keepdims=True)}


def layer(number, dZ, inputs):
    return {
        f"dZ{number}": dZ,
        f"dW{number}": dZ @ inputs.T / inputs.shape[1],
        f"db{number}": dZ.mean(axis=1, keepdims=True),
    }


def gradient_descent(X, Y, A1, A2, W2):
    dZ2 = A2 - Y
    return layer(2, dZ2, A1) | layer(1, W2.T @ dZ2 * (1 - A1**2), X)


def activations(dA1, Z1):
    return dA1 * np.where(Z1 >= 0, 1, 0.01)


def regression(Z2, A2, Y):
    dA2 = 2 * (A2 - Y)
    return {"dA2": dA2, "dZ2": dA2 * (Z2 >= 0)}


def initialisation(width):
    return np.sqrt(2 / width)


def digits(labels):
    Y = np.zeros((10, len(labels)))
    Y[labels, np.arange(len(labels))] = 1
    return Y


def slips(p, X, Y, mask, keep=0.8, penalty=0.1):
    Z1 = p["W1"] @ X + p["b1"]
    D1 = np.maximum(Z1, 0) * mask / keep
    dZ2 = tg.softmax(p["W2"] @ D1 + p["b2"], axis=0) - Y
    dA1 = p["W2"].T @ dZ2 * mask / keep
    gradients = layer(2, dZ2, D1) | {"dA1": dA1} | layer(1, dA1 * (Z1 >= 0), X)
    gradients["dW2"] += penalty * p["W2"]
    return gradients


def convolution(X, dZ):
    return sum(dZ[i, j] * X[:, i : i + 2, j : j + 2] for i, j in np.ndindex(dZ.shape))


def your_own_op(grad, out, x):
    return grad * np.where(x >= 0, 1, out + 1)


def backprop_through_time(dout, cache):
    X, H, Wx, Wh = cache
    dZ, carry = np.zeros_like(dout), 0
    for t in reversed(range(len(X))):
        dZ[t] = (dout[t] + carry) * (1 - H[t + 1] ** 2)
        carry = dZ[t] @ Wh.T
    dWx, dWh = np.einsum("tmi,tmj->ij", X, dZ), np.einsum("tmi,tmj->ij", H[:-1], dZ)
    return {"dX": dZ @ Wx.T, "dh0": carry, "dWx": dWx, "dWh": dWh}


def batch_norm(dout, cache):
    _, std, xhat, gamma = cache
    dxhat = dout * gamma
    dx = (dxhat - dxhat.mean(axis=0) - xhat * (dxhat * xhat).mean(axis=0)) / std
    return {"dx": dx, "dgamma": (dout * xhat).sum(axis=0), "dbeta": dout.sum(axis=0)}


def many_processes(sums, counts):
    return sum(sums) / sum(counts)


# Lesson 11: for each step, the code that takes the place of its `raise NotImplementedError`.
YOUR_OWN_ENGINE = {
    1: """
        for each in value.inputs:
            visit(each)
        order.append(value)
    """,
    2: """
        for value in reversed(topological_order(result)):
            for each, share in zip(value.inputs, value.rule(value.grad)):
                each.grad += share
    """,
    3: "return [grad * (1 - out**2)]",
    4: """
        while grad.ndim > len(shape):
            grad = grad.sum(axis=0)
        for axis, size in enumerate(shape):
            if size == 1:
                grad = grad.sum(axis=axis, keepdims=True)
        return grad
    """,
    5: "return [grad @ b.data.T, a.data.T @ grad]",
    6: "return [out * (grad - (grad * out).sum(axis, keepdims=True))]",
}
