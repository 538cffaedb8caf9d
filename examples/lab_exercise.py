"""The course notes' lab exercise: python examples/lab_exercise.py [FOLDER]

A network learns the ten digits of a 3 x 5 display. The left plot shows its convergence at several
learning rates. The right shows its error on the same test samples as more and more of its trained
weights are disturbed: it degrades gradually, because no single weight stores any one digit.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bppid import Network

DIGITS = """
### .#. ### ### #.# ### ### ### ### ###
#.# ##. ..# ..# #.# #.. #.. ..# #.# #.#
#.# .#. ### ### ### ### ### .#. ### ###
#.# .#. #.. ..# ..# ..# #.# .#. #.# ..#
### ### ### ### ..# ### ### .#. ### ###
"""
SIZES, RATES, GOAL, EPOCHS = [15, 20, 10], (0.05, 0.2, 0.8, 3.2, 12.8), 0.001, 3000

random = np.random.default_rng(0)
rows = [line.split() for line in DIGITS.strip().splitlines()]
shapes = np.array([[dot == "#" for row in rows for dot in row[n]] for n in range(10)], float)


def smudged(copies):
    """Return noisy copies of every digit, and targets that are 1 at the digit's output."""
    x = np.tile(shapes, (copies, 1))
    return x + random.normal(0, 0.1, x.shape), np.tile(np.eye(10), (copies, 1))


def disturbed(path, share):
    """Return the saved network with this share of its weights replaced by random ones."""
    network = Network.load(path)
    for weights in network.weights:
        chosen = random.random(weights.shape) < share
        weights[chosen] = random.uniform(-1, 1, chosen.sum())
    return network


folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
figure = Figure(figsize=(10, 3.8), layout="constrained")
left, right = figure.subplots(1, 2)
(x, y), (test_x, test_y) = smudged(5), smudged(50)

for rate in RATES:
    history = Network(SIZES, "sigmoid").fit(x, y, rate, EPOCHS, goal=GOAL)
    print(f"Rate {rate:4}: loss {history.loss[-1]:.4f} after {len(history.loss)} epochs")
    left.loglog(np.arange(len(history.loss)) + 1, history.loss, label=f"{rate}")
left.axhline(GOAL, color="grey", linestyle=":", label="goal")
left.set(title="Convergence", xlabel="Epoch", ylabel="Half the squared error")
left.legend(title="Learning rate", loc="lower left")

network = Network(SIZES, "sigmoid")
network.fit(x, y, 0.8, EPOCHS, goal=GOAL)
network.add_samples(*smudged(15))
network.fit(learning_rate=0.8, epochs=EPOCHS, goal=GOAL)
saved = network.save(folder / "digits.json")

shares, wrong = np.linspace(0, 1, 21), []
for share in shares:
    answers = [disturbed(saved, share).predict(test_x).argmax(axis=1) for _ in range(30)]
    wrong.append(100 * (answers != test_y.argmax(axis=1)).mean(axis=1))
for n in (0, 1, 4, 10, 20):
    print(f"{shares[n]:4.0%} of weights disturbed: {wrong[n].mean():.0f}% of digits misread")
right.plot(100 * shares, np.mean(wrong, axis=1), label="mean of 30 tries")
right.fill_between(
    100 * shares, *np.quantile(wrong, [0.1, 0.9], axis=1), alpha=0.2, label="8 in 10"
)
right.axhline(90, color="grey", linestyle=":", label="guessing")
right.set(title="Distributed storage", xlabel="Weights disturbed (%)", ylabel="Digits misread (%)")
right.legend(loc="lower right")
figure.savefig(folder / "lab_exercise.png", dpi=110)
print(f"Plot: {folder / 'lab_exercise.png'}")
