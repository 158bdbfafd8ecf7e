"""Texts as T5's tokens. `<3>` in a text is one token, a slot: T5's sentinel of that number."""

import re
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from copylift.errors import UnavailableError

SLOT = re.compile(r"<(\d+)>")
SLOTS = 20
MOST_TOKENS = 160
MOST_PROMPT_TOKENS = 320
END = "</s>"


class Alphabet:
    def __init__(self, folder: Path) -> None:
        remedy = "Name a T5 or mT5 model in COPYLIFT_WRITER_MODEL."
        if not (folder / "tokenizer.json").is_file():
            raise UnavailableError(f"{folder} has no tokenizer.json. {remedy}")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        known = self._tokenizer.token_to_id
        mark = "" if known("<extra_id_0>") is not None else "▁"  # mT5's sentinels begin a word
        self._sentinels = [f"{mark}<extra_id_{number}>" for number in range(SLOTS)]
        if None in map(known, [END, *self._sentinels]):
            raise UnavailableError(f"The vocabulary in {folder} is not T5's. {remedy}")
        self._slots = {token: f" <{number}>" for number, token in enumerate(self._sentinels)}

    def split(self, text: str, most: int = MOST_PROMPT_TOKENS) -> list[str]:
        first, *rest = SLOT.split(text)
        tokens = self._pieces(first)
        for number, after in zip(rest[::2], rest[1::2], strict=True):
            # After a stand-in for the slot, a full stop is not taken for the start of a word.
            tokens += [self._sentinels[int(number) % SLOTS], *self._pieces(f"the{after}")[1:]]
        return [*tokens[: most - 1], END]

    def join(self, tokens: Sequence[str]) -> str:
        # An `<unk>` stays, so that the checks see it instead of a word with a letter missing.
        return "".join(self._slots.get(token, token) for token in tokens).replace("▁", " ").strip()

    def numbers(self, text: str) -> list[int]:
        return [self._tokenizer.token_to_id(token) or 0 for token in self.split(text)]

    def can_spell(self, text: str) -> bool:
        return self.join(self.split(text, MOST_TOKENS)[:-1]).split() == text.split()

    def vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    def _pieces(self, text: str) -> list[str]:
        numbers = self._tokenizer.encode(text.strip(), add_special_tokens=False).ids
        return [self._tokenizer.id_to_token(number) or "" for number in numbers]
