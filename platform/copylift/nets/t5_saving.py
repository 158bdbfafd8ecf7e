"""Saving a tuned T5: its weights for more training, and an int8 copy with a shortlist for decoding."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ctranslate2.converters import TransformersConverter

from copylift.nets.pretrained import loading
from copylift.nets.t5_alphabet import Alphabet
from copylift.nets.t5_decoding import DECODER_FOLDER, SAMPLING
from copylift.nets.t5_examples import Job

SHORTLIST = Path(DECODER_FOLDER, "vmap.txt")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")


class _Converter(TransformersConverter):  # type: ignore[misc]
    """Takes the model from memory, where the stock one would load a second copy."""

    def __init__(self, model: Any, folder: Path) -> None:
        super().__init__(str(folder))
        self._model = model

    def load_model(self, *_: Any, **__: Any) -> Any:
        return self._model


def save_for_decoding(model: Any, job: Job, out: Path) -> None:
    with loading(job.parent):
        model.save_pretrained(out)
        for name in TOKENIZER_FILES:
            if (job.parent / name).exists():
                shutil.copyfile(job.parent / name, out / name)
        _Converter(model, out).convert(str(out / DECODER_FOLDER), quantization="int8")
    alphabet = Alphabet(out)
    taught = {token for example in job.examples for token in alphabet.split(example.target)}
    vocabulary = sorted(numbers := alphabet.vocabulary(), key=numbers.__getitem__)
    commonest = vocabulary[: int(SAMPLING["sampling_topk"])]  # sampling fails with fewer than that
    _write_shortlist(out / SHORTLIST, {*taught, *commonest, *_inherited(job.parent / SHORTLIST)}, vocabulary)


def _inherited(shortlist: Path) -> set[str]:
    if not shortlist.exists():
        return set()
    with shortlist.open(encoding="utf-8") as lines:
        return set(next(lines).strip("\t\n").split(" "))


def _write_shortlist(path: Path, always: set[str], vocabulary: Iterable[str]) -> None:
    """The decoder scores only the tokens that were taught and those of its batch's prompts."""
    copied = (f"{token}\t{token}" for token in vocabulary if token.split() == [token])
    path.write_text("\n".join(["\t" + " ".join(sorted(always)), *copied]) + "\n", encoding="utf-8")
