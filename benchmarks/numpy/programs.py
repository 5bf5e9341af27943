"""Programs as people write them in NumPy. Each `*_case` gives a function and its arguments."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Case = tuple[Callable[..., Any], tuple[Any, ...]]


def laplacian(u: Array) -> Array:
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


class GrayScott:
    def __init__(self, rng: np.random.Generator) -> None:
        self.u, self.v = np.ones((200, 200)), rng.random((200, 200)) / 4
        self.feed, self.kill, self.time = 0.035, 0.06, 0.0

    def step(self, dt: float) -> None:
        reaction = self.u * self.v**2
        self.u = self.u + dt * (0.16 * laplacian(self.u) - reaction + self.feed * (1 - self.u))
        self.v += dt * (0.08 * laplacian(self.v) + reaction - (self.feed + self.kill) * self.v)
        self.time += dt

    def run(self, steps: int) -> Any:
        for _ in range(steps):
            self.step(1.0)
        return self.v.mean()


def reaction_case(rng: np.random.Generator) -> Case:
    return GrayScott.run, (GrayScott(rng), 100)


class Burgers:
    def __init__(self) -> None:
        self.u = np.sin(np.linspace(0, 2 * np.pi, 4000, endpoint=False)) + 1.5
        self.dx, self.time, self.history = 1 / 4000, 0.0, list[float]()

    def rate(self, u: Array) -> Array:
        padded = np.pad(u, 1, mode="wrap")
        left, right = padded[:-1], padded[1:]
        flux = 0.25 * (left**2 + right**2) - 0.5 * np.maximum(abs(left), abs(right)) * (
            right - left
        )
        return -np.diff(flux) / self.dx

    def advance(self, steps: int) -> Array:
        for step in range(steps):
            dt = 0.4 * self.dx / np.max(np.abs(self.u))
            stage = self.u + dt * self.rate(self.u)
            self.u = 0.5 * (self.u + stage + dt * self.rate(stage))
            self.time += dt
            if step % 50 == 0:
                self.history.append(self.u.sum())
        return self.u


def burgers_case(_: np.random.Generator) -> Case:
    return Burgers.advance, (Burgers(), 200)


def k_means(points: Array, centres: Array, passes: int) -> tuple[Array, Array]:
    centres = centres.copy()
    for _ in range(passes):
        distances = np.linalg.norm(points[:, None, :] - centres[None, :, :], axis=2)
        labels = distances.argmin(axis=1)
        for k in range(len(centres)):
            centres[k] = points[labels == k].mean(axis=0)
    return centres, labels


def k_means_case(rng: np.random.Generator) -> Case:
    points = rng.normal(size=(20_000, 3))
    return k_means, (points, points[:6].copy(), 10)


def logistic_regression(x: Array, y: Array, passes: int) -> tuple[Array, list[Any]]:
    w, bias, losses = np.zeros(x.shape[1]), 0.0, []
    for _ in range(passes):
        p = 1 / (1 + np.exp(-(x @ w + bias)))
        w -= 0.1 * (x.T @ (p - y)) / len(y)
        bias -= 0.1 * np.mean(p - y)
        losses.append(-np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)))
    return w, losses


def logistic_case(rng: np.random.Generator) -> Case:
    x = rng.normal(size=(10_000, 20))
    return logistic_regression, (x, (x[:, 0] + rng.normal(size=10_000) > 0) * 1.0, 100)


def mini_batches(x: Array, y: Array, epochs: int) -> Array:
    w = np.zeros(x.shape[1])
    for _ in range(epochs):
        for start in range(0, len(x), 32):
            batch = x[start : start + 32]
            w -= 0.01 * batch.T @ (batch @ w - y[start : start + 32]) / len(batch)
    return w


def mini_batch_case(rng: np.random.Generator) -> Case:
    x = rng.normal(size=(5000, 12))
    return mini_batches, (x, x @ rng.normal(size=12), 10)


def life(board: Array, steps: int) -> Array:
    for _ in range(steps):
        count = sum(
            np.roll(np.roll(board, i, 0), j, 1) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j
        )
        board = ((count == 3) | ((board == 1) & (count == 2))).astype(np.uint8)
    return board


def life_case(rng: np.random.Generator) -> Case:
    return life, (rng.integers(0, 2, (256, 256), np.uint8), 100)


def elementary_automaton(first: Array, rule: Array, steps: int) -> Array:
    rows = np.zeros((steps, len(first)), int)
    rows[0] = first
    for t in range(1, steps):
        row = rows[t - 1]
        rows[t] = rule[4 * np.roll(row, 1) + 2 * row + np.roll(row, -1)]
    return rows


def automaton_case(rng: np.random.Generator) -> Case:
    return elementary_automaton, (rng.integers(0, 2, 501), np.array([0, 1, 1, 1, 1, 0, 0, 0]), 500)


def lorenz(state: Array) -> Array:
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def runge_kutta(f: Callable[[Array], Array], y: Array, h: float, steps: int) -> Array:
    path = np.empty((steps, len(y)))
    for n in range(steps):
        k1 = f(y)
        k2 = f(y + h / 2 * k1)
        k3 = f(y + h / 2 * k2)
        k4 = f(y + h * k3)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[n] = y
    return path


def lorenz_case(_: np.random.Generator) -> Case:
    return runge_kutta, (lorenz, np.ones(3), 0.01, 2000)


class Pendulum:
    def __init__(self) -> None:
        self.state, self.time = np.array([1.0, 0.0]), 0.0

    def rate(self, state: Array) -> Array:
        return np.array([state[1], -9.8 * math.sin(state[0]) + 0.1 * math.cos(self.time)])

    def run(self, end: float) -> Array:
        end += self.time
        while self.time < end:
            self.state = self.state + 0.001 * self.rate(self.state + 0.0005 * self.rate(self.state))
            self.time += 0.001
        return self.state


def pendulum_case(_: np.random.Generator) -> Case:
    return Pendulum.run, (Pendulum(), 3.0)


def plasma(x: Array, v: Array, cells: int, steps: int) -> Any:
    """Particles in cells, with the field found by NumPy's FFT."""
    waves = 2j * np.pi * np.maximum(np.arange(cells // 2 + 1), 1)
    for _ in range(steps):
        left = np.floor(x * cells).astype(int)
        share = x * cells - left
        density = np.bincount(left % cells, 1 - share, cells)
        np.add.at(density, (left + 1) % cells, share)
        field = np.fft.irfft(np.fft.rfft(density / len(x) * cells - 1) / waves)
        v += 0.01 * ((1 - share) * field[left % cells] + share * field[(left + 1) % cells])
        x[:] = (x + 0.01 * v) % 1.0
    return (v**2).sum()


def plasma_case(rng: np.random.Generator) -> Case:
    return plasma, (rng.random(100_000), rng.normal(size=100_000), 128, 20)


def random_walks(prices: Array, steps: int) -> Any:
    """Most of its time is in NumPy's generator."""
    rng = np.random.default_rng(0)
    for _ in range(steps):
        noise = rng.standard_normal(len(prices))
        prices = prices * np.exp(-0.0002 + 0.02 * noise)
    return np.maximum(prices - 100, 0).mean()


def random_walk_case(_: np.random.Generator) -> Case:
    return random_walks, (np.full(20_000, 100.0), 100)


def perceptron(x: Array, y: Array, w1: Array, w2: Array, passes: int) -> Any:
    for _ in range(passes):
        hidden = np.tanh(x @ w1)
        scores = np.exp(hidden @ w2)
        error = scores / scores.sum(axis=1, keepdims=True)
        error[np.arange(len(y)), y] -= 1
        w1 -= 0.001 * x.T @ ((error @ w2.T) * (1 - hidden**2))
        w2 -= 0.001 * hidden.T @ error
    return abs(error).mean()


def perceptron_case(rng: np.random.Generator) -> Case:
    w1, w2 = rng.normal(size=(32, 64)) / 8, rng.normal(size=(64, 10)) / 8
    return perceptron, (rng.normal(size=(500, 32)), rng.integers(0, 10, 500), w1, w2, 50)
