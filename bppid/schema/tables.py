"""`Table`: keys and values that are checked as they are given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from bppid.errors import InputError
from bppid.schema.faults import BadKey, Key, explain, located, show


class Table(BaseModel):
    """Validated, immutable settings. Unknown keys and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise explain(type(self), settings, error.errors()) from None

    @field_validator("*", mode="wrap")
    @classmethod
    def _booleans_are_not_numbers(cls, given: Any, convert: ValidatorFunctionWrapHandler) -> Any:
        value = convert(given)
        _refuse_converted_booleans(given, value, ())
        return value


AnyTable = TypeVar("AnyTable", bound=Table)


def validate(table: type[AnyTable], data: Any, where: str | Path | None) -> AnyTable:
    """Return `data` as a `table`, or raise one InputError that names `where` and the key."""
    with located(where):
        if not isinstance(data, Mapping):
            raise InputError(f"holds {show(data)}, but must be a table of keys and values.")
        return table(**{str(key): value for key, value in data.items()})


def _refuse_converted_booleans(given: Any, value: Any, key: Key) -> None:
    if isinstance(given, bool) and not isinstance(value, bool):
        raise BadKey(key, f"is {show(given)}, but must be a number.\nWrite a number there.")
    if isinstance(given, dict) and isinstance(value, dict):
        for name in value:
            _refuse_converted_booleans(given.get(name), value[name], (*key, name))
    elif isinstance(given, list | tuple) and isinstance(value, list | tuple):
        if set(map(type, given)) <= {float, int}:  # A network may have millions.
            return
        for index, pair in enumerate(zip(given, value, strict=False)):
            _refuse_converted_booleans(*pair, (*key, index))
