"""Checks the `format_version` of anything stored, and reads the JSON files that carry one."""

import json
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

Content = TypeVar("Content")


def check_version(found: object, newest: int) -> None:
    """Raises ValueError, whose message goes after the file's name."""
    if type(found) is not int or found < 1:
        raise ValueError("it has no valid format_version")
    if found > newest:
        raise ValueError(
            f"it has format version {found}, and this Unbunch reads up to version {newest}: "
            "upgrade Unbunch"
        )


def parse_versioned(content: bytes, adapter: TypeAdapter[Content], newest: int) -> Content:
    """Raises ValueError, whose message goes after the file's name."""
    try:
        fields = json.loads(content)
        version = fields.pop("format_version", None) if isinstance(fields, dict) else None
        # Only pydantic's JSON mode is strict and yet takes arrays for tuples and text for dates.
        text = json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    check_version(version, newest)
    try:
        return adapter.validate_json(text, strict=True, extra="forbid")
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        raise ValueError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
