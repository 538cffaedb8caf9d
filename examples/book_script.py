"""The textbook BP-PID in plain NumPy, with each slip of the circulated script as a switch.

    python examples/book_script.py

With no slips it follows the book's equations, as `kind = "classic"` does.
"""

import numpy as np

from bppid.kinds.classic import BOOK_HIDDEN, BOOK_OUTPUT

SLIPS = ("one scalar", "momentum twice", "slope at K", "updated weights")


def iae(slips=(), rate=0.25, momentum=0.05, fixed=None):
    """Return the IAE of a unit step, over 6,000 samples of 1 ms."""
    wi, wo = np.array(BOOK_HIDDEN), np.array(BOOK_OUTPUT)
    dwi = dwo = y1 = u1 = e1 = e2 = total = 0.0
    for k in range(1, 6001):
        y = 1.2 * (1 - 0.8 * np.exp(-0.1 * k)) * y1 / (1 + y1**2) + u1
        e = 1 - y
        z, x = np.array([1, y, e, 1]), np.array([e - e1, e, e - 2 * e1 + e2])
        h = np.tanh(wi @ z)
        gains = (1 + np.tanh(wo @ h)) / 2 if fixed is None else np.array(fixed)
        u = np.clip(u1 + gains @ x, -10, 10)

        slope = 0.5 / np.cosh(gains if "slope at K" in slips else wo @ h) ** 2
        d = e * np.sign((y - y1) / (u - u1 + 1e-7)) * x * slope
        step = d[-1] * h[-1] if "one scalar" in slips else np.outer(d, h)
        dwo = rate * step + momentum * dwo * (2 if "momentum twice" in slips else 1)
        back = (wo + dwo if "updated weights" in slips else wo).T @ d
        dwi = rate * np.outer((1 - h**2) * back, z) + momentum * dwi
        wi, wo = wi + dwi, wo + dwo
        y1, u1, e1, e2, total = y, u, e, e1, total + 0.001 * abs(e)
    return total


if __name__ == "__main__":
    cases = {"the equations": (), **{slip: [slip] for slip in SLIPS}, "all four slips": SLIPS}
    for name, slips in cases.items():
        print(f"{name:16} {iae(slips):.6f}")
    print(f"{'no learning':16} {iae(rate=0):.6f}")
    print(f"{'a fixed PI':16} {iae(rate=0, fixed=[0.25, 0.75, 0]):.6f}")
