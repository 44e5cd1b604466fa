"""Turns any failure to load a pretrained model into a message that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers.utils import logging

from unbunch.errors import EmbeddingError


@contextmanager
def loading(what: str, name: str) -> Iterator[None]:
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        yield
    except Exception as error:  # The hub, the file formats and the models share no base error.
        cause = str(error).strip().partition("\n")[0]
        raise EmbeddingError(
            f"cannot load the {what} {name!r}, as a Hugging Face name or a folder: {cause}"
        ) from error


def require_vocabulary(tokenizer: Any) -> None:
    """A folder with no tokenizer files still loads, and then reads every word as unknown."""
    school, station = (tokenizer.encode(word) for word in ("school", "station"))
    if school == station:
        raise ValueError("its tokenizer has no vocabulary")
