"""Test, identify, train and control a TCLab heater: python examples/tclab_live.py

It needs the `tclab` package. The emulator takes seconds, and the real board 45 minutes.
The step test and the closed-loop run are written to out/.
"""

from pathlib import Path

import pandas as pd
import tclab

import bppid

Board = tclab.TCLabModel  # tclab.TCLab for the real board

DT = 3  # seconds
STEP_TEST = [(30, 0), (480, 60), (390, 25)]  # seconds, and heater in %
SETPOINTS = [(600, 50), (600, 40), (600, 45)]  # seconds, and °C


def samples(lab, stages):
    """Yield the time, the time since the last sample, and the stage's level, every DT."""
    levels = [level for seconds, level in stages for _ in range(seconds // DT)]
    if isinstance(lab, tclab.TCLabModel):
        lab.synced = False  # so that it need not wait for the clock
        for k, level in enumerate(levels):
            lab.update(lab.tlast + DT)
            yield k * DT, DT, level
        return
    last = -DT
    for now in tclab.clock(len(levels) * DT, DT):
        yield now, now - last, levels[min(round(now / DT), len(levels) - 1)]
        last = now


def step_test(lab):
    rows = [(now, lab.T1, lab.Q1(heater)) for now, _, heater in samples(lab, STEP_TEST)]
    return pd.DataFrame(rows, columns=["Time (s)", "Temperature (°C)", "Heater (%)"]).round(2)


def regulate(lab, controller):
    rows, applied = [], lab.Q1()  # take over from the step test without a bump
    for now, elapsed, setpoint in samples(lab, SETPOINTS):
        temperature = lab.T1
        heater = controller.step(setpoint, temperature, applied=applied, elapsed=elapsed)
        lab.Q1(heater)
        applied = None
        rows.append((now, setpoint, temperature, heater, *controller.gains, controller.status))
    columns = ["time", "setpoint", "temperature", "heater", "kp", "ki", "kd", "status"]
    return pd.DataFrame(rows, columns=columns)


def main(**options):
    Path("out").mkdir(exist_ok=True)
    with Board() as lab:  # which turns the heaters off, whatever happens
        test = step_test(lab)
        test.to_csv("out/tclab_test.csv", index=False)
        found = bppid.identify(test, input="Heater", output="Temperature", u_limits=(0, 100))
        print(found)
        controller = bppid.train(found.plant, dt=DT, setpoints=(35, 55), loads=(-5, 5), **options)
        log = regulate(lab, controller)
    log.to_csv("out/tclab_run.csv", index=False)
    controller.save("out/tclab.json")
    print(log.iloc[49::50].round(2).to_string(index=False))
    return log


if __name__ == "__main__":
    main()
