"""Tell three interleaved spirals apart: python examples/classify.py [FOLDER]

Each class has an output unit, whose target is 1 for that class and 0 for the others.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bppid import Network

COLOURS, MARKERS = ("#0072B2", "#D55E00", "#009E73"), "os^"
random = np.random.default_rng(0)


def spirals(count):
    """Return points and their classes."""
    classes, radius = random.integers(3, size=count), random.uniform(0.1, 1, count)
    angle = 2 * np.pi * classes / 3 + 6 * radius + random.normal(0, 0.25, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), classes


(x, classes), (test_x, test_classes) = spirals(600), spirals(300)
network = Network([2, 16, 8, 3], ["tanh", "tanh", "sigmoid"])
network.fit(x, np.eye(3)[classes], 0.05, epochs=1000, momentum=0.5, shuffle=True, goal=0.002)
right = np.mean(network.predict(test_x).argmax(axis=1) == test_classes)
print(f"Right on {right:.1%} of unseen points, after {len(network.history.loss)} epochs")

figure = Figure(figsize=(5, 5), layout="constrained")
panel = figure.subplots()
grid = np.mgrid[-1.1:1.1:300j, -1.1:1.1:300j]
regions = network.predict(grid.reshape(2, -1).T).argmax(axis=1).reshape(grid[0].shape)
panel.contourf(*grid, regions, [-0.5, 0.5, 1.5, 2.5], colors=COLOURS, alpha=0.2)
for n, (colour, marker) in enumerate(zip(COLOURS, MARKERS, strict=True)):
    panel.scatter(*test_x[test_classes == n].T, s=12, color=colour, marker=marker)
panel.set(title="The network's regions, and unseen points", xlabel="x1", ylabel="x2", aspect=1)
path = Path(sys.argv[1] if len(sys.argv) > 1 else "out", "classify.png")
path.parent.mkdir(parents=True, exist_ok=True)
figure.savefig(path, dpi=110)
print(f"Plot: {path}")
