"""The numbers that the C needs, by the names that it gives them."""

from typing import Any

import numpy as np

from bppid.kernel.neural import REACH
from bppid.kernel.senses import PER_MEMORY, Signal
from bppid.kernel.watch import (
    BEAT,
    CALM_SWINGS,
    EXCUSED,
    MOST_PATIENCE,
    MOST_SWINGS,
    RELAPSE,
    SUSTAINED,
)
from bppid.learning.blueprint import USUAL_POWERS, Parameters
from bppid.learning.controller import Controller
from bppid.learning.estimator import belief_at
from bppid.learning.inputs import MEMORIES
from bppid.learning.supervisor import paused_interval


def constants(controller: Controller) -> dict[str, Any]:
    """Return the C's data, read from the law that this controller runs."""
    law, blueprint = controller.state.law, controller.blueprint
    first, second = law.senses.factors.T
    return {
        "signals": list(Signal),
        "per_memory": PER_MEMORY,
        "activation": controller.options.activation,
        "counts": _counts(controller),
        "scalars": _scalars(controller),
        "tables": {"SIZES": blueprint.sizes, "FIRST": first, "SECOND": second},
        "arrays": {name: np.ravel(each).tolist() for name, each in _arrays(controller).items()},
    }


def _counts(controller: Controller) -> dict[str, int]:
    sizes, senses = controller.blueprint.sizes, controller.state.law.senses
    return {
        "SIGNALS": len(senses.scales),
        "MEMORIES": len(senses.means),
        "CHANGES": USUAL_POWERS.shape[1],
        "LAYERS": len(sizes),
        "UNITS": sum(sizes),
        "REVIEW_SAMPLES": paused_interval(controller.blueprint),
        "CALM_SAMPLES": int(controller.state.watch.calm_samples),
        "MOST_RETREAT": int(controller.state.watch.most_steps) if controller.options.learn else 0,
        "MOST_SWINGS": MOST_SWINGS,
        "CALM_SWINGS": CALM_SWINGS,
        "EXCUSED": EXCUSED,
        "RELAPSE": RELAPSE,
        "MOST_PATIENCE": MOST_PATIENCE,
    }


def _scalars(controller: Controller) -> dict[str, Any]:
    law, watch, blueprint = controller.state.law, controller.state.watch, controller.blueprint
    trained, start = Parameters.of(controller.parameters), blueprint.start
    return {
        "DT": law.actuator.dt,
        "U0": blueprint.brief.plant.u0,
        "LOW": law.actuator.low,
        "HIGH": law.actuator.high,
        "MAX_MOVE": law.actuator.max_move,
        "ABSURD_Y": controller.absurd_y,
        "ABSURD_U": controller.absurd_u,
        "Y_MIDDLE": law.senses.y_middle,
        "U_MIDDLE": law.senses.u_middle,
        "REACH": REACH,
        "B": trained.b[0],
        "TF": start.tf * np.exp(trained.log_tf[0]),
        "START_B": start.b,
        "START_TF": start.tf,
        "HORIZON": blueprint.horizon,
        "LAG": blueprint.lag,
        "SWING": watch.threshold,
        "SHORTEST_SWING": watch.shortest,
        "QUICK_SWING": watch.quick,
        "VIOLENT": watch.violent,
        "BEAT": BEAT,
        "LONGEST_SWING": watch.longest,
        "SUSTAINED": SUSTAINED,
    }


def _arrays(controller: Controller) -> dict[str, Any]:
    law, blueprint = controller.state.law, controller.blueprint
    (least, most), search = np.transpose(blueprint.bounds), controller.twin.hearing.search
    weights, biases = np.split(controller.weights, [law.layers.connections])
    return {
        "START": blueprint.start[:3],
        "GAINS_AT_REST": controller.tuning()[:3],
        "LEAST": least,
        "MOST": most,
        "BELIEF": controller.belief,
        "LEAST_BELIEF": belief_at(search.lowest, blueprint),
        "MOST_BELIEF": belief_at(search.highest, blueprint),
        "POWERS": Parameters.of(controller.parameters).powers,
        "USUAL_POWERS": USUAL_POWERS,
        "CONTEXT": law.senses.context,
        "MEMORY_TIMES": MEMORIES,
        "SCALES": law.senses.scales,
        "WEIGHTS": weights,
        "BIASES": biases,
    }
