"""Answers from a local instruct model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from copylift.errors import UnavailableError
from copylift.nets.precision import has_fast_bfloat16
from copylift.nets.pretrained import loading

BATCH = 16


def answer(
    folder: Path, questions: Sequence[str], most_tokens: int, temperature: float, seed: int
) -> Iterator[tuple[str, bool]]:
    """Each answer in turn, and whether the model finished it."""
    with loading(folder):
        tokenizer: Any = AutoTokenizer.from_pretrained(folder, padding_side="left")
        if not tokenizer.chat_template:
            raise UnavailableError(
                f"{folder} has no chat template. Name an instruct model in COPYLIFT_TEACHER_MODEL."
            )
        dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32
        model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    ends = torch.tensor(model.generation_config.eos_token_id or tokenizer.eos_token_id, device=model.device)
    torch.manual_seed(seed)
    for start in range(0, len(questions), BATCH):
        chats = [[{"role": "user", "content": question}] for question in questions[start : start + BATCH]]
        asked = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", enable_thinking=False
        ).to(model.device)
        written = model.generate(
            **asked,
            max_new_tokens=most_tokens,
            do_sample=True,
            temperature=temperature,
            pad_token_id=tokenizer.pad_token_id,
        )
        for tokens in written[:, asked["input_ids"].shape[1] :]:
            yield tokenizer.decode(tokens, skip_special_tokens=True), bool(torch.isin(tokens, ends).any())
