"""`tune`: every way of choosing fixed gains, on one test, beside what `bp` would gain."""

import os
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from bppid import simulation
from bppid.advice.cautions import cautions, inapplicable_rules
from bppid.advice.result import Advice
from bppid.errors import InputError
from bppid.kinds import KINDS
from bppid.library import shipped
from bppid.model.files import load_plant
from bppid.model.plant import Plant
from bppid.scenario.files import load_scenario
from bppid.scenario.scenario import Scenario
from bppid.schema import Table, read_toml, validate
from bppid.tuning.brief import Brief, Told, make_brief
from bppid.tuning.optimal import optimal_pid
from bppid.tuning.rules import RULES, objection
from bppid.tuning.settings import MsLimit, PiOnly

_PHASES = 48  # of the test
_PLOTTED_PHASES = 2  # for each of its first two events


class _Limits(Table):
    pi: PiOnly
    ms_limit: MsLimit


def tune(
    plant: Plant | Scenario | str | Path,
    *,
    pi: bool = False,
    ms_limit: float | None = None,
    bp: bool = True,
    **told: Unpack[Told],
) -> Advice:
    """Tune a PID by every rule, by `optimal` and by `surrogate`, and compare them.

    Parameters
    ----------
    plant : Plant or Scenario, or the file of either, or the name of a shipped one
        A scenario gives its plant, and what it tells its controllers. Its events are not run.
    dt, setpoints, loads, noise, effort_weight, seed, pi, ms_limit
        As for `train`. Rules take no account of `ms_limit`.
    bp : bool
        Also train a BP-PID, to show what it would gain.
    """
    limits = validate(_Limits, {"pi": pi, "ms_limit": ms_limit}, None)
    source = _loaded(plant)
    given: dict[str, Any] = {key: value for key, value in told.items() if value is not None}
    if isinstance(source, Scenario):
        brief, inputs = make_brief(source.plant, **source.told() | given), source.files
    else:
        brief, inputs = make_brief(source, **given), []
    optimum = optimal_pid(brief, limits.pi, limits.ms_limit)
    objections = {rule: objection(brief, rule, limits.pi) for rule in RULES}
    rules = [rule for rule in RULES if not objections[rule]]
    test = {
        "plant": brief.plant,
        "dt": brief.dt,
        "duration": _PHASES * optimum.phase * brief.dt,
        "noise": brief.noise,
        "effort_weight": brief.effort_weight,
        "training": {"setpoints": brief.setpoints, "loads": brief.loads, "seed": brief.seed},
        "events": _events(brief, optimum.phase * brief.dt),
        "controllers": _contenders(rules, limits, bp),
    }
    result = simulation.run(validate(Scenario, test, None))
    notes = [*cautions(brief), *inapplicable_rules(objections), *result.notes]
    return Advice(result, optimum.ms_limit, _PLOTTED_PHASES * optimum.phase, notes, inputs)


def _loaded(source: Plant | Scenario | str | Path) -> Plant | Scenario:
    """Return what a path or a name stands for. A name that both kinds share is the plant's."""
    if not isinstance(source, str | Path):
        return source
    path = Path(source)
    if path.suffix.lower() in (".csv", ".txt", ".xlsx"):
        raise InputError(
            f"{source}: is a table, and tune needs a plant file.\n"
            "For a logged test, run bppid identify first. For gains tried, use bppid propose."
        )
    if os.path.isfile(path):
        is_scenario = path.suffix.lower() != ".py" and "plant" in read_toml(path)
    else:
        is_scenario = str(source) in shipped("scenarios").keys() - shipped("plants").keys()
    return load_scenario(source) if is_scenario else load_plant(source)


def _contenders(rules: list[str], limits: _Limits, bp: bool) -> list[dict[str, Any]]:
    """Return each rule, then each other fixed kind that has a `pi` key, and then bp."""
    tuned = [
        name
        for name, kind in KINDS.items()
        if kind.is_fixed and "pi" in kind.model_fields and name != "rule"
    ]
    tables = [{"kind": "rule", "name": rule, "rule": rule, "pi": limits.pi} for rule in rules]
    for name in [*tuned, "bp"] if bp else tuned:
        taken = {key: value for key, value in limits if key in KINDS[name].model_fields}
        tables.append({"kind": name, **taken})
    return tables


def _events(brief: Brief, phase: float) -> list[dict[str, float]]:
    """Return the largest step and the largest load, and then random ones, turn about."""
    random = np.random.default_rng([brief.seed, 6])
    events = [
        {"at": 0, "setpoint": max(brief.setpoints[::-1], key=lambda r: abs(r - brief.plant.y0))},
        {"at": _PLOTTED_PHASES * phase, "load": max(brief.loads, key=abs)},
    ]
    for n in range(2 * _PLOTTED_PHASES, _PHASES):
        signal, ends = ("load", brief.loads) if n % 2 else ("setpoint", brief.setpoints)
        events.append({"at": n * phase, signal: random.uniform(*ends)})
    return events
