"""The base of every table that users write, in a file or as keyword arguments."""

from pydantic import BaseModel, ConfigDict


class Table(BaseModel):
    """Validated, immutable settings. Unknown keys and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
