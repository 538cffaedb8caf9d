"""What every kind of controller has, and the settings that several share."""

from typing import Annotated

from pydantic import Field, field_validator

from bppid.schema import BadKey, Table, show

MAX_UNITS = 256
MAX_LAYERS = 4

Units = Annotated[int, Field(ge=1, le=MAX_UNITS)]
Layers = Annotated[tuple[Units, ...], Field(min_length=1, max_length=MAX_LAYERS)]
PiOnly = Annotated[bool, Field(description="Hold the controller to PI, with no derivative.")]
MsLimit = Annotated[
    float | None,
    Field(
        gt=1,
        description="The highest maximum sensitivity allowed. "
        "By default 2, or 1.2 times the least attainable where that is more.",
    ),
]


class Kind(Table):
    """One controller in a scenario."""

    kind: str
    name: str | None = Field(
        None,
        min_length=1,
        max_length=60,
        description="Its name in tables, plots and file names. By default, its kind.",
    )

    @field_validator("name")
    @classmethod
    def _name_is_visible(cls, name: str | None) -> str | None:
        if name is not None and not (name.strip() and name.isprintable()):
            raise BadKey((), f"is {show(name)}, but must be visible text on one line.\nRename it.")
        return name

    @property
    def label(self) -> str:
        """The name that results use."""
        return self.name or self.kind
