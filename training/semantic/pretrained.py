"""The pretrained models: one scores given words as answers, and one embeds texts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import logging

from unbunch.arrays import Floats
from unbunch.errors import EmbeddingError

BATCH = 8


class LanguageModel:
    """An encoder-decoder or a chat model, by its Hugging Face name or folder."""

    def __init__(self, name: str) -> None:
        self.name = name
        with _loading("language model", name):
            self._decodes = bool(AutoConfig.from_pretrained(name).is_encoder_decoder)
            kind: Any = AutoModelForSeq2SeqLM if self._decodes else AutoModelForCausalLM
            model, found = kind.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
            if missing := found["missing_keys"]:  # They would be filled in at random.
                raise ValueError(f"it has no weights for {min(missing)}")
            self._model = model.eval()
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
            _require_vocabulary(self._tokenizer)

    def choose(self, prompts: Sequence[str], words: Sequence[str]) -> list[str]:
        return [words[best] for best in self.score(prompts, words).argmax(axis=1)]

    @torch.inference_mode()
    def score(self, prompts: Sequence[str], words: Sequence[str]) -> Floats:
        """By prompt and word: the log-probability, among these words, that it begins the answer."""
        starts = [self._first_tokens(word) for word in words]
        if len(set(chain(*starts))) < sum(map(len, starts)):
            raise EmbeddingError(f"{self.name} spells two of {', '.join(words)} alike at the start")
        tokens = [self._tokens(prompt) for prompt in prompts]
        order = sorted(range(len(tokens)), key=lambda n: len(tokens[n]))
        scored = np.zeros((len(prompts), len(words)))
        for first in range(0, len(order), BATCH):
            batch = order[first : first + BATCH]
            logits = self._next_logits([tokens[n] for n in batch])
            scores = torch.stack([logits[:, ids].logsumexp(1) for ids in starts], 1)
            if not scores.isfinite().all():
                raise EmbeddingError(f"the language model {self.name} gives no finite scores")
            scored[batch] = scores.log_softmax(1).numpy()
        return scored

    def _first_tokens(self, word: str) -> list[int]:
        """A piece that is only a space, or the word's first letter, stands for too much else."""
        spellings = word, word.capitalize(), f" {word}"
        firsts = {self._tokenizer.encode(one, add_special_tokens=False)[0] for one in spellings}
        telling = [token for token in firsts if len(self._tokenizer.decode([token]).strip()) > 1]
        return sorted(telling or firsts)

    def _tokens(self, prompt: str) -> list[int]:
        tokenizer = self._tokenizer
        for control in tokenizer.get_added_vocab():  # Or a stop's name could end the model's turn.
            prompt = prompt.replace(control, " ") if control.strip() else prompt
        if self._decodes or not tokenizer.chat_template:
            return list(tokenizer.encode(prompt if self._decodes else f"{prompt}\nAnswer:"))
        turn = [{"role": "user", "content": prompt}]
        text = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
        return list(tokenizer.encode(text, add_special_tokens=False))

    def _next_logits(self, batch: list[list[int]]) -> torch.Tensor:
        longest = max(map(len, batch))
        inputs = {
            "input_ids": torch.tensor([[0] * (longest - len(row)) + row for row in batch]),
            "attention_mask": torch.tensor(
                [[0] * (longest - len(row)) + [1] * len(row) for row in batch]
            ),
        }
        if self._decodes:
            start = torch.full((len(batch), 1), self._model.config.decoder_start_token_id)
            output = self._model(**inputs, decoder_input_ids=start)
        else:
            places = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
            output = self._model(**inputs, position_ids=places, logits_to_keep=1)
        logits: torch.Tensor = output.logits[:, -1]
        return logits


def embed_texts(embedder: str, texts: Sequence[str]) -> Floats:
    with _loading("sentence embedder", embedder):
        model = SentenceTransformer(embedder, device="cpu")
        _require_vocabulary(model.tokenizer)
    distinct = sorted(set(texts))
    vectors = dict(zip(distinct, model.encode(distinct, show_progress_bar=False), strict=True))
    return np.array([vectors[text] for text in texts], np.float64)


@contextmanager
def _loading(what: str, name: str) -> Iterator[None]:
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        yield
    except Exception as error:  # The hub, the file formats and the models share no base error.
        cause = str(error).strip().partition("\n")[0]
        raise EmbeddingError(
            f"cannot load the {what} {name!r}, as a Hugging Face name or a folder: {cause}"
        ) from error


def _require_vocabulary(tokenizer: Any) -> None:
    """A folder with no tokenizer files still loads, and then reads every word as unknown."""
    school, station = (tokenizer.encode(word) for word in ("school", "station"))
    if school == station:
        raise ValueError("its tokenizer has no vocabulary")
