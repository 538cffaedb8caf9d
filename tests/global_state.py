"""The settings of Matplotlib and NumPy that belong to the user."""

import sys

import matplotlib
import numpy as np
from matplotlib.font_manager import fontManager


def global_state():
    pyplot = sys.modules.get("matplotlib.pyplot")
    _, keys, position, *_ = np.random.get_state()  # noqa: NPY002
    return {
        # Reading them as a plain dict does not choose a backend.
        "rcParams": {key: repr(value) for key, value in dict.items(matplotlib.rcParams)},
        "figures": pyplot.get_fignums() if pyplot else [],
        "fonts": len(fontManager.ttflist),
        "colour maps": sorted(matplotlib.colormaps),
        "errors": np.geterr(),
        "printing": np.get_printoptions(),
        "random": (keys.tobytes(), position),
    }
