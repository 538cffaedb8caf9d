"""Time `bppid.Network` against scikit-learn's MLPRegressor: python benchmarks/network.py

Both get the same samples in the same order, and the same layers, starting weights, batch size,
epochs and Adam settings, in float64 on one thread. Times are the least CPU time over the seeds,
with compiling apart. Errors are the median RMS error on fresh samples. Needs the `peers` extra.
"""

import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import bppid

INPUTS, SAMPLES, RATE, SEEDS = 8, 2000, 0.003, 3

# hidden layers, activation, batch size, epochs
CASES = [
    ((8,), "tanh", 1, 2),
    ((8,), "tanh", 32, 40),
    ((32,), "tanh", 32, 40),
    ((32, 32), "tanh", 1, 2),
    ((32, 32), "tanh", 32, 40),
    ((32, 32), "relu", 32, 40),
    ((32, 32), "tanh", 200, 100),
    ((32, 32), "relu", 200, 100),
    ((32, 32), "relu", 2000, 200),
    ((256,), "tanh", 200, 40),
    ((256, 256), "tanh", 32, 8),
    ((256, 256), "tanh", 200, 20),
    ((256, 256), "relu", 200, 20),
]


def friedman(random):
    """Return samples of Friedman's first test function, with three idle inputs, standardised."""
    x = random.random((SAMPLES, INPUTS))
    a, b, c, d, e = x.T[:5]
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return (x - 0.5) * 12**0.5, (y - 14.4) / 4.9


def ours(x, y, hidden, activation, batch_size, epochs, seed):
    activations = [activation] * len(hidden) + ["linear"]
    network = bppid.Network([INPUTS, *hidden, 1], activations)
    draws = np.random.RandomState(seed)  # Glorot's start, drawn as the peer draws it
    for weights, biases in zip(network.weights, network.biases, strict=True):
        spread = np.sqrt(6 / sum(weights.shape))
        weights[:] = draws.uniform(-spread, spread, weights.T.shape).T
        biases[:] = draws.uniform(-spread, spread, biases.shape)
    network.fit(x, y, RATE, epochs, batch_size=batch_size, optimiser="adam")
    return network


def theirs(x, y, hidden, activation, batch_size, epochs, seed):
    return MLPRegressor(
        hidden_layer_sizes=hidden,
        activation=activation,
        alpha=0,
        batch_size=batch_size,
        learning_rate_init=RATE,
        max_iter=epochs,
        n_iter_no_change=epochs,
        shuffle=False,
        random_state=seed,
    ).fit(x, y)


def measure(fit, case):
    """Return the seconds taken to train, and the error on fresh samples."""
    times, errors = [], []
    for seed in range(SEEDS):
        random = np.random.default_rng([seed, 1])
        (x, y), (fresh_x, fresh_y) = friedman(random), friedman(random)
        started = time.process_time()
        model = fit(x, y, *case, seed)
        times.append(time.process_time() - started)
        errors.append(np.sqrt(np.mean((model.predict(fresh_x).ravel() - fresh_y) ** 2)))
    return min(times), np.median(errors)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Hidden | Batch | Epochs | bppid, ms | Peer, ms | Speed-up | Error | Peer's error |")
    print("|---" * 8 + "|")
    for case in CASES:
        hidden, activation, batch_size, epochs = case
        (seconds, error), (peer_seconds, peer_error) = measure(ours, case), measure(theirs, case)
        print(
            f"| {'-'.join(map(str, hidden))} {activation} | {batch_size} | {epochs} "
            f"| {1000 * seconds:.1f} | {1000 * peer_seconds:.0f} | {peer_seconds / seconds:.1f} "
            f"| {error:.4f} | {peer_error:.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
