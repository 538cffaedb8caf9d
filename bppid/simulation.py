"""Running a scenario: each controller in turn, on the same plant, events and noise."""

from pathlib import Path

from bppid import progress
from bppid.errors import InputError
from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant
from bppid.results.outcome import Outcome
from bppid.results.result import Result
from bppid.rig import GAVE_UP, Conditions, Rig
from bppid.scenario.events import FACTORS
from bppid.scenario.files import load_scenario
from bppid.scenario.scenario import Scenario
from bppid.scenario.signals import Window, signals
from bppid.schema import located
from bppid.threads import one_thread
from bppid.tuning.brief import Brief
from bppid.tuning.frequency import Loops
from bppid.tuning.rules import NoRule

_CHUNK = 1 << 15  # samples between reports of progress


@one_thread()
def run(scenario: Scenario | str | Path, *, seed: int | None = None) -> Result:
    """Tune a scenario's controllers on its model, and run each against its events.

    Parameters
    ----------
    scenario : Scenario, or the path of a scenario file, or the name of a shipped one
    seed : int, optional
        Replaces the scenario's seed. It drives the sensor's noise, and nothing in training.

    Raises
    ------
    InputError
        If the scenario is wrong. The message names the file, the key and the remedy.
    """
    if not isinstance(scenario, Scenario):
        scenario = load_scenario(scenario)
    if seed is not None:
        scenario = scenario.replace(seed=seed)
    brief, inputs = scenario.brief(), signals(scenario)
    conditions = Conditions.of(scenario, Window(inputs))
    outcomes, notes = [], list(scenario.plant.notes)
    if scenario.sweep.values:
        notes.append("This is one run, with nothing swept. Use bppid batch for the sweep.")
    with located(scenario.source):
        for index, kind in enumerate(scenario.controllers):
            try:
                entrant = kind.build(brief, inputs.u, width=1)
                outcomes.append(_outcome(brief, conditions, kind, entrant))
            except NoRule as reason:
                if len(scenario.controllers) == 1:
                    raise
                notes.append(f"{kind.label} was not run. {reason}")
            except InputError as error:
                raise InputError(f"controllers[{index}] ({kind.label}): {error}") from None
        if not outcomes:
            raise InputError("\n".join(notes))
    factors = scenario.true_plant.model_dump(include=set(FACTORS), exclude_defaults=True)
    truth = {name: getattr(inputs, name) * factor for name, factor in factors.items()}
    return Result(scenario, brief, inputs._replace(**truth), outcomes, notes)


def _outcome(brief: Brief, conditions: Conditions, kind: Kind, entrant: Entrant) -> Outcome:
    """Close the loop around the true plant, and return what happened."""
    rig = Rig(brief, conditions, entrant)
    samples = rig.samples
    for start in range(0, samples, _CHUNK):
        progress.report(f"Running {kind.label}", start / samples)
        if not rig.run(start, min(samples, start + _CHUNK)):
            break
    end = None if rig.diverged_at is None else rig.diverged_at * brief.dt
    rig.check_plant()
    notes, tunings = entrant.notes, entrant.tunings
    if rig.gave_up:
        notes += (GAVE_UP,)
    return Outcome(
        name=kind.label,
        kind=kind.kind,
        **rig.trace._asdict(),
        **rig.totals._asdict(),
        diverged_at=end,
        margins=Loops(brief.plant, brief.points, brief.dt).margins(tunings) if tunings else None,
        tuning=tunings[len(tunings) // 2] if tunings else None,
        notes=notes,
        **entrant.findings(samples),
    )
