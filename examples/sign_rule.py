"""Why the textbook's sign rule fails with dead time: python examples/sign_rule.py [FOLDER]

The rule takes the plant's gradient as the sign of (y(k) - y(k-1)) / (u(k) - u(k-1)). The first plot
shows the true effect of a move of u on each later sample. The others show the error in each cycle
of a square wave, and its first and last steps.
"""

import sys
from pathlib import Path

import control
import numpy as np
from matplotlib.figure import Figure

import bppid

DT, PERIOD, CYCLES = 0.1, 40, 60
plant = bppid.Plant(control.tf([2], [1, 1]), delay=1.0, u_limits=(-2, 2))

pulse = [{"at": 0, "u": 1}, {"at": DT, "u": 0}]
effect = bppid.run(
    bppid.Scenario(plant=plant, dt=DT, duration=5, events=pulse, controllers=["manual"])
).traces.output
result = bppid.run(
    bppid.Scenario(
        plant=plant,
        dt=DT,
        duration=CYCLES * PERIOD,
        noise=0.002,
        events=[{"at": 0, "setpoint": 0.5, "shape": "square", "amplitude": 0.5, "period": PERIOD}],
        controllers=[
            {"kind": "classic", "learning_rate": 0.25, "name": "sign rule"},
            {"kind": "classic", "name": "same start, no learning", "learning_rate": 0},
            "optimal",
            "bp",
        ],
    )
)
print(result.metrics[["controller", "iae", "tv", "cost"]].round(1).to_string(index=False))

figure = Figure(figsize=(10, 6), layout="constrained")
panels = figure.subplot_mosaic([["effect", "cycles"], ["first", "last"]])
panels["effect"].bar(range(len(effect)), effect, color="#0072B2")
panels["effect"].annotate(
    "the sign rule\nlooks here, where\nthe effect is 0",
    (1, 0),
    (-2, 0.1),
    arrowprops={"arrowstyle": "->"},
    size=8,
)
panels["effect"].set(title="The effect of u(k) on y(k + n)", xlabel="n, samples", ylabel="dy / du")
samples = round(PERIOD / DT)
looks = ("#CC79A7", "-"), ("#777777", ":"), ("#0072B2", "--"), ("#D55E00", "-")
for (name, trace), (colour, dashes) in zip(
    result.traces.groupby("controller", sort=False), looks, strict=True
):
    style = {"color": colour, "linestyle": dashes, "label": name}
    errors = (trace.setpoint - trace.output).abs().to_numpy()[:-1].reshape(CYCLES, samples)
    panels["cycles"].plot(np.arange(CYCLES) + 1, DT * errors.sum(axis=1), **style)
    for key, cycle in (("first", 0), ("last", CYCLES - 1)):
        part = trace.iloc[cycle * samples : cycle * samples + samples // 2]
        panels[key].plot(part.time - cycle * PERIOD, part.output, **style)
        panels[key].set(title=f"The {key} step up", xlabel="Time since the step", ylabel="y")
panels["last"].sharey(panels["first"])
panels["cycles"].set(title="Error in each cycle", xlabel="Cycle", ylabel="IAE", ylim=(0, None))
panels["first"].legend(loc="lower right")
path = Path(sys.argv[1] if len(sys.argv) > 1 else "out", "sign_rule.png")
path.parent.mkdir(parents=True, exist_ok=True)
figure.savefig(path, dpi=110)
print(f"Plot: {path}")
