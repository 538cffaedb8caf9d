"""The kinds of controller that a scenario can run. A new kind is one new file in this folder."""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from bppid.errors import suggest
from bppid.kinds.base import Kind
from bppid.schema import BadKey, show, validate

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

KINDS: dict[str, type[Kind]] = {
    kind.model_fields["kind"].default: kind for kind in Kind.__subclasses__()
}
DEFAULT_KINDS = ("bp", "optimal", "rule", "classic")


def as_kind(given: Any) -> Kind:
    """Return the controller described by a Kind, a table of its settings, or a kind's name."""
    if isinstance(given, Kind):
        return given
    settings = given if isinstance(given, Mapping) else {"kind": given}
    if "kind" not in settings:
        raise BadKey("kind", f"is missing.\nAdd one of: {', '.join(KINDS)}.")
    name = settings["kind"]
    if not isinstance(name, str) or name not in KINDS:
        hint = suggest(str(name), KINDS)
        raise BadKey("kind", f"is {show(name)}, which is not a kind of controller.\n{hint}")
    return validate(KINDS[name], settings, where=None)
