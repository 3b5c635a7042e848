"""Validation of audit.json, and its JSON Schema."""

import reprlib
from collections.abc import Mapping
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from seedproof.errors import InputError
from seedproof.reports.schema.audits import AnyAudit
from seedproof.reports.schema.base import AuditRecord


def parse_audit(content: Mapping[str, Any] | AnyAudit) -> AnyAudit:
    """Validate the content of an audit.json as the model of its kind.

    Parameters
    ----------
    content : mapping or audit model
        The parsed JSON object, whose unknown keys are kept. A model is returned unchanged.

    Returns
    -------
    RunAudit, AggregateAudit or StudyAudit

    Raises
    ------
    InputError
        If a key is missing or invalid. The message names the first such key.
    """
    if isinstance(content, AnyAudit):
        return content
    if not isinstance(content, Mapping):
        raise InputError(f"expected a JSON object, got {reprlib.repr(content)}")
    # Counting keys, unlike testing for one, still finds the kind when that key is missing.
    models: tuple[type[AnyAudit], ...] = get_args(AnyAudit)
    model = max(models, key=lambda model: len(model.model_fields.keys() & content.keys()))
    return validate_record(model, content)


def validate_record[Record: AuditRecord](model: type[Record], content: Any) -> Record:
    """Validate `content` as `model`, or raise an InputError that names the first invalid key."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise InputError(f"key '{key}' is missing") from None
        value = reprlib.repr(first["input"])
        raise InputError(f"key '{key}' has the invalid value {value}: {first['msg']}") from None


def build_json_schema() -> dict[str, Any]:
    """Build the JSON Schema that ships as audit.schema.json."""
    header = {"$schema": GenerateJsonSchema.schema_dialect, "title": "seedproof audit.json"}
    return header | TypeAdapter(AnyAudit).json_schema()
