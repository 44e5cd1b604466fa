"""Reads a TOML file that people write by hand, and names its first fault."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from unbunch.errors import SettingsError

MAX_BYTES = 4 * 1024 * 1024


class Settings(BaseModel):
    # A misspelt limit must not pass for an absent one.
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


def read_settings(path: Path, settings: type[S]) -> S:
    """No message repeats a value, which may be a secret."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SettingsError(f"{path} passes the limit of {MAX_BYTES:,} bytes")
        return settings.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        where = ".".join(map(str, fault["loc"]))
        raise SettingsError(f"{path}: {where}: {cause.removeprefix('Value error, ')}") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML in UTF-8: {error}") from None
