"""The base of every section of a parameter file."""

from pydantic import BaseModel, BeforeValidator, ConfigDict

ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""A validator that accepts a single item in place of a list."""


class Settings(BaseModel):
    """A frozen model that rejects unknown keys. A field's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
