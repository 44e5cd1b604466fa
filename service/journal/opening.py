"""Opens the journal that `--state` names."""

from pathlib import Path

from service.journal.sqlite import SqliteJournal
from service.journal.store import Journal
from unbunch.errors import JournalError


def open_journal(state: str, writing: bool = True) -> Journal:
    scheme, is_url, _ = state.partition("://")
    if not is_url:
        return SqliteJournal(Path(state), writing)
    if scheme not in ("redis", "rediss"):
        raise JournalError("--state takes a file's path, or a URL that starts with redis://")
    from service.journal.redis import RedisJournal  # The `redis` extra.

    return RedisJournal(state)
