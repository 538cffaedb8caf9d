"""`tune`: every way of choosing fixed gains, on one test, beside what `bp` would gain."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bppid import simulation
from bppid.advice.forms import series_form, standard_form
from bppid.errors import InputError
from bppid.gains import Tuning
from bppid.model.files import load_plant
from bppid.model.plant import Plant
from bppid.outputs import write_all
from bppid.results.csvs import table_csv
from bppid.results.outcome import Outcome
from bppid.results.plots.figure import Plot, plain, stacked_panels
from bppid.results.plots.legend import add_legend, header_height
from bppid.results.plots.styles import SETPOINT, controller_styles
from bppid.results.result import Result
from bppid.results.transients import step_figures
from bppid.scenario.scenario import Scenario
from bppid.schema import Table, validate
from bppid.text import number, with_unit
from bppid.tuning.brief import Brief, Range, make_brief
from bppid.tuning.optimal import optimal_pid
from bppid.tuning.rules import RULES
from bppid.tuning.settings import MsLimit, PiOnly

_PHASES = 48  # of the test; the two events that are plotted have two each
_NEGLIGIBLE = 0.02  # a saving that is not worth a network


class _Limits(Table):
    pi: PiOnly
    ms_limit: MsLimit


@dataclass(frozen=True)
class Advice:
    """The tunings of one plant, compared on the same setpoint steps, loads and noise.

    Attributes
    ----------
    result : Result
        The whole test. It opens with one large step, held for `step_samples`, and then a load.
    """

    result: Result
    ms_limit: float
    step_samples: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each method: its gains in each form, margins, step figures and cost."""
        return pd.DataFrame([self._row(outcome) for outcome in self.result.outcomes])

    @property
    def recommended(self) -> pd.Series:
        """The row of least cost among the fixed PIDs that keep to the Ms limit."""
        fixed = self.table[(self.table.method != "bp") & (self.table.ms <= self.ms_limit)]
        return fixed.loc[fixed.cost.idxmin()]

    @property
    def tuning(self) -> Tuning:
        """The recommended gains."""
        return Tuning(*self.recommended[list(Tuning._fields)])

    @property
    def verdict(self) -> str:
        """The recommendation, and what bp would gain over the best fixed PID."""
        best, costs = self.recommended, self.table.set_index("method").cost
        if not np.isfinite(best.cost):
            return "Every fixed PID lost control of the test. Narrow the setpoints or the loads."
        gains = ", ".join(f"{key} = {number(best[key])}" for key in Tuning._fields)
        words = f"Use {gains} ({best.method}; Ms {best.ms:.2f})."
        if "bp" not in costs:
            return words
        rival = costs.drop("bp").idxmin()
        saving = 1 - costs["bp"] / costs[rival]
        if saving < _NEGLIGIBLE:
            return f"{words}\nbp would gain nothing worth having over {rival} here."
        return f"{words}\nbp would cost {saving:.0%} less than {rival}, the best fixed PID here."

    def plot(self) -> Plot:
        """Return the response of each stable loop to the first step and the first load."""
        record, shown = self.result, slice(2 * self.step_samples)
        stable = np.isfinite(self.table.ms + self.table.cost)
        plant, time = record.brief.plant, record.signals.time[shown]
        figure, (top, bottom) = stacked_panels([2.6, 1.5], header_height(stable.sum() + 1))
        styles = controller_styles(record)
        lines = {"setpoint": top.plot(time, record.signals.setpoint[shown], **SETPOINT)[0]}
        for outcome, is_stable in zip(record.outcomes, stable, strict=True):
            if is_stable:
                style = styles[outcome.name]
                (lines[outcome.name],) = top.plot(time, outcome.output[shown], **style)
                bottom.plot(time, outcome.u[shown], drawstyle="steps-post", **style)
        top.set_ylabel(with_unit(plant.y_name or "Output", plant.y_unit), **plain())
        bottom.set_ylabel(with_unit(plant.u_name or "Input", plant.u_unit), **plain())
        bottom.set_xlabel(with_unit("Time", plant.time_unit), **plain())
        load = record.signals.load[self.step_samples]
        add_legend(top, f"{plant.name}: a setpoint step, then a load of {load:.3g}", lines)
        return figure

    def save(self, folder: str | Path) -> list[Path]:
        """Write gains.csv and step.png, both or neither."""
        files = {"gains.csv": table_csv(self.table), "step.png": self.plot().render("png")}
        return write_all(folder, files)

    def _row(self, outcome: Outcome) -> dict[str, Any]:
        brief, tuning, margins = self.result.brief, outcome.tuning, outcome.margins
        assert tuning and margins
        target = self.result.signals.setpoint[0]
        y = outcome.output[: self.step_samples]
        step = step_figures(y if np.isfinite(y).all() else y[:1], brief.dt, brief.noise, target)
        return {
            "method": outcome.name,
            **tuning._asdict(),
            **dict(zip(("kc", "ti", "td"), standard_form(tuning), strict=True)),
            **dict(zip(("series_kc", "series_ti", "series_td"), series_form(tuning), strict=True)),
            **margins._asdict(),
            "overshoot": step.overshoot,
            "rise_time": step.rise_time,
            "settling_time": step.settling_time,
            "iae": np.inf if outcome.diverged else outcome.iae,
            "tv": np.inf if outcome.diverged else outcome.tv,
            "cost": outcome.cost(brief.effort_weight),
        }


def tune(
    plant: Plant | str | Path,
    *,
    dt: float | None = None,
    setpoints: Range | None = None,
    loads: Range | None = None,
    noise: float | None = None,
    effort_weight: float | None = None,
    seed: int = 0,
    pi: bool = False,
    ms_limit: float | None = None,
    bp: bool = True,
) -> Advice:
    """Tune a PID by every rule, by `optimal` and by `surrogate`, and compare them.

    Parameters
    ----------
    plant : Plant, or the path of a plant file, or the name of a shipped plant
    dt, setpoints, loads, noise, effort_weight, seed, pi, ms_limit
        As for `train`. Rules take no account of `ms_limit`.
    bp : bool
        Also train a BP-PID, to show what it would gain.
    """
    limits = dict(validate(_Limits, {"pi": pi, "ms_limit": ms_limit}, None))
    if isinstance(plant, str | Path) and Path(plant).suffix.lower() in (".csv", ".txt", ".xlsx"):
        raise InputError(
            f"{plant}: is a table, and tune needs a plant file.\n"
            "For a logged test, run bppid identify first. For gains tried, use bppid propose."
        )
    brief = make_brief(
        plant if isinstance(plant, Plant) else load_plant(plant),
        dt=dt,
        setpoints=setpoints,
        loads=loads,
        noise=noise,
        effort_weight=effort_weight,
        seed=seed,
    )
    optimum = optimal_pid(brief, limits["pi"], limits["ms_limit"])
    rules = [{"kind": "rule", "name": rule, "rule": rule, "pi": pi} for rule in RULES]
    tuned = [{"kind": kind, **limits} for kind in ("optimal", "surrogate", "bp")[: 3 if bp else 2]]
    scenario = validate(
        Scenario,
        {
            "plant": brief.plant,
            "dt": brief.dt,
            "duration": _PHASES * optimum.phase * brief.dt,
            "noise": brief.noise,
            "effort_weight": brief.effort_weight,
            "training": {"setpoints": brief.setpoints, "loads": brief.loads, "seed": brief.seed},
            "events": _events(brief, optimum.phase * brief.dt),
            "controllers": rules + tuned,
        },
        None,
    )
    return Advice(simulation.run(scenario), optimum.ms_limit, 2 * optimum.phase)


def _events(brief: Brief, phase: float) -> list[dict[str, float]]:
    """Return the largest step and the largest load, and then random ones, turn about."""
    random = np.random.default_rng([brief.seed, 6])
    events = [
        {"at": 0, "setpoint": max(brief.setpoints[::-1], key=lambda r: abs(r - brief.plant.y0))},
        {"at": 2 * phase, "load": max(brief.loads, key=abs)},
    ]
    for n in range(4, _PHASES):
        signal, ends = ("load", brief.loads) if n % 2 else ("setpoint", brief.setpoints)
        events.append({"at": n * phase, signal: random.uniform(*ends)})
    return events
