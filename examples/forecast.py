"""Forecast a chaotic series from its own past: python examples/forecast.py [FOLDER]

The series is Mackey and Glass's, dx/dt = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x, read by a
noisy sensor. Training, validation and test follow one another in time, so nothing sees the future.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from bppid import Network

PAST, AHEAD, TESTED = 30, 12, 300

series = [1.2] * 18
for _ in range(2000):
    series.append(0.9 * series[-1] + 0.2 * series[-18] / (1 + series[-18] ** 10))
measured = np.random.default_rng(0).normal(series[200:], 0.005)

windows = sliding_window_view(measured, PAST + AHEAD)
x, y = windows[:, 2:PAST:3], windows[:, -1]
known = slice(-TESTED - AHEAD)

network = Network([x.shape[1], 16, 1], ["tanh", "linear"], start="glorot")
history = network.fit(
    x[known],
    y[known],
    learning_rate=0.003,
    epochs=3000,
    optimiser="adam",
    batch_size=32,
    scale=True,
    validation=0.2,
    patience=200,
)
forecast, truth = network.predict(x[-TESTED:])[:, 0], y[-TESTED:]
for name, guess in {"the network": forecast, "the last value": x[-TESTED:, -1]}.items():
    print(f"RMS error of {name}: {np.sqrt(np.mean((guess - truth) ** 2)):.3f}")

figure = Figure(figsize=(10, 3.8), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=[1, 2])
epochs = np.arange(len(history.loss)) + 1
left.loglog(epochs, history.loss, label="training")
left.loglog(epochs, history.validation_loss, label="validation")
left.set(title="Convergence", xlabel="Epoch", ylabel="Half the squared error, scaled")
left.legend()
right.plot(truth, color="black", linewidth=1, label="measured")
right.plot(forecast, "--", color="#D55E00", label=f"forecast {AHEAD} steps earlier")
right.set(title="Unseen samples", xlabel="Step", ylabel="x", ylim=(0.2, 1.6))
right.legend(ncols=2, loc="upper center")
path = Path(sys.argv[1] if len(sys.argv) > 1 else "out", "forecast.png")
path.parent.mkdir(parents=True, exist_ok=True)
figure.savefig(path, dpi=110)
print(f"Plot: {path}")
