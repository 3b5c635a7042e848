"""The base class and the scalar types of every record in audit.json."""

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, FiniteFloat, JsonValue


class AuditRecord(BaseModel):
    """An immutable JSON object that also validates from any object with its attributes."""

    model_config = ConfigDict(
        frozen=True,
        extra="allow",  # Keys from a later release survive a round trip.
        from_attributes=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def from_result(cls, result: object, **fields: Any) -> Self:
        """Build a record from the matching attributes of `result`, and from `fields`."""
        names = [name for name in cls.model_fields if hasattr(result, name)]
        return cls.model_validate({name: getattr(result, name) for name in names} | fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the record in JSON types, without the optional keys that were never set."""
        return self.model_dump(mode="json", exclude_unset=True)


def _replace_non_finite(value: float | None) -> float | None:
    return value if value is None or math.isfinite(value) else None


def _convert_to_json(value: Any) -> Any:
    """Convert NumPy values and tuples to JSON types, and non-finite floats to None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_convert_to_json(item) for item in value]
    if isinstance(value, dict):
        return {key: _convert_to_json(item) for key, item in value.items()}
    return _replace_non_finite(value) if isinstance(value, float) else value


NullableFloat = Annotated[float | None, AfterValidator(_replace_non_finite)]
"""A statistic that can be undefined. NaN and infinity become None."""
FiniteInterval = tuple[FiniteFloat, FiniteFloat]
"""The lower and the upper bound."""
OpenInterval = tuple[NullableFloat, NullableFloat]
"""The lower and the upper bound, each None where the interval is unbounded."""
TrainingSteps = Annotated[list[int | float], BeforeValidator(_convert_to_json)]
"""Integers as recorded, or floats where curves were interpolated."""
FreeFormValue = Annotated[JsonValue, BeforeValidator(_convert_to_json)]
"""A value whose structure the user or an agent defines."""
