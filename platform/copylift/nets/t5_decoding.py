"""Sampling texts from a fine-tuned T5, through CTranslate2."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from copylift.nets.t5_alphabet import MOST_TOKENS, Alphabet

DECODER_FOLDER = "ctranslate2"
CPU_BATCH, GPU_BATCH = 2000, 32_000
"""Prompt tokens, over the texts decoded at once. As each text ends the others' state is copied."""
MOST_CORES = 8
SAMPLING = {"beam_size": 1, "sampling_topk": 16, "sampling_temperature": 0.85}

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_gpus() -> int:
    import ctranslate2

    return int(ctranslate2.get_cuda_device_count())


class Decoder:
    """One core's or one GPU's decoder. The same seed and calls give the same texts."""

    def __init__(self, folder: Path, seed: int, gpu: int = 0, alphabet: Alphabet | None = None) -> None:
        import ctranslate2

        self.alphabet = alphabet or Alphabet(folder)
        self._batch = GPU_BATCH if count_gpus() else CPU_BATCH
        self._translator = ctranslate2.Translator(
            str(folder / DECODER_FOLDER),
            device="cuda" if count_gpus() else "cpu",
            device_index=gpu,
            compute_type="int8_float32",  # T5's activations overflow float16
            intra_threads=1,
        )
        # The translator's thread takes the seed when it first samples.
        ctranslate2.set_random_seed(seed)
        self._translator.translate_batch([self.alphabet.split("seed")], max_decoding_length=1, **SAMPLING)

    def sample(self, prompts: Sequence[str], count: int) -> list[list[str]]:
        """`count` texts for each prompt, which is encoded once for them all."""
        return self._decode(prompts, count, SAMPLING)

    def search(self, prompts: Sequence[str], beam: int) -> list[list[str]]:
        """The `beam` likeliest texts for each prompt, best first."""
        return self._decode(prompts, beam, {"beam_size": beam})

    def go_on(self, prompts: Sequence[str], beginnings: Sequence[str]) -> list[str]:
        """The likeliest text for each prompt that has the given beginning."""
        prefixes = [self.alphabet.split(beginning, MOST_TOKENS)[:-1] for beginning in beginnings]
        options = {"beam_size": 1, "target_prefix": prefixes, "use_vmap": False}  # it fails with a shortlist
        return [texts[0] for texts in self._decode(prompts, 1, options)]

    def _decode(self, prompts: Sequence[str], count: int, options: Mapping[str, object]) -> list[list[str]]:
        results = self._translator.translate_batch(
            [self.alphabet.split(prompt) for prompt in prompts],
            max_batch_size=max(1, self._batch // count),
            batch_type="tokens",
            max_decoding_length=MOST_TOKENS,
            num_hypotheses=count,
            **{"use_vmap": True, **options},
        )
        return [[self.alphabet.join(tokens) for tokens in result.hypotheses] for result in results]


class Decoders:
    """A decoder for each GPU or core: about twice as fast as cores that share one batch."""

    def __init__(self, folder: Path, seed: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        gpus = range(count_gpus()) or [0] * min(cores, MOST_CORES)
        alphabet = Alphabet(folder)
        self._decoders = [Decoder(folder, seed + number, gpu, alphabet) for number, gpu in enumerate(gpus)]

    def map(self, work: Callable[[Decoder, Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
        """Each decoder works on its share in a thread, so one's Python runs while another decodes."""
        size = max(1, -(-len(items) // len(self._decoders)))
        shares = [items[start : start + size] for start in range(0, len(items), size)]
        with ThreadPoolExecutor(len(self._decoders)) as threads:
            return list(threads.map(work, self._decoders, shares))
