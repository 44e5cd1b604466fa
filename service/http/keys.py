"""API keys and their roles, from a TOML file."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from unbunch.errors import SettingsError
from unbunch.settings_file import Settings, read_settings

Role = Literal["feed", "dispatcher", "viewer", "driver"]

MIN_KEY_LENGTH = 16
MAX_KEYS = 1000


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    role: Role
    digest: bytes = field(repr=False)


def _lower(role: object) -> object:
    return role.strip().lower() if isinstance(role, str) else role


class _Entry(Settings):
    name: str = Field(min_length=1, max_length=64)
    role: Annotated[Role, BeforeValidator(_lower)]
    key: str = Field(min_length=MIN_KEY_LENGTH, max_length=256, pattern=r"^[!-~]+$", repr=False)


class _File(Settings):
    keys: list[_Entry] = Field(min_length=1, max_length=MAX_KEYS)


def read_keys(path: Path) -> list[Key]:
    keys: dict[bytes, Key] = {}
    for entry in read_settings(path, _File).keys:
        digest = sha256(entry.key.encode()).digest()
        if digest in keys:
            raise SettingsError(f"{path}: {keys[digest].name!r} and {entry.name!r} have one key")
        keys[digest] = Key(entry.name, entry.role, digest)
    return list(keys.values())


def find_key(keys: Sequence[Key], offered: bytes) -> Key | None:
    """Compares digests of one length, and all of them, so the time taken tells nothing."""
    digest = sha256(offered).digest()
    matches = [key for key in keys if hmac.compare_digest(key.digest, digest)]
    return matches[0] if matches else None
