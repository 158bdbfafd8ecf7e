"""How fast the writer decodes, beside transformers' `generate` and stock CTranslate2 on the same model.

Each draws four texts for the same prompts with the same sampling, on every core or on the GPU. The model
is the newest writer of a workspace or, with no workspace, a T5 built from a config and tuned briefly.
"""

import argparse
import tempfile
import time
from pathlib import Path
from random import Random

import ctranslate2
import torch
from transformers import AutoModelForSeq2SeqLM

from benchmarks.writer_models import briefs_of, built_from_config, examples_of, generated_products
from copylift.checks.fitness import check_texts
from copylift.checks.policy import Policy
from copylift.checks.similarity import count_different
from copylift.nets.t5_alphabet import END, MOST_TOKENS, Alphabet
from copylift.nets.t5_decoding import DECODER_FOLDER, SAMPLING, Decoders
from copylift.nets.t5_examples import Job
from copylift.nets.t5_training import fine_tune
from copylift.settings import Settings
from copylift.store.models import find_model
from copylift.store.workspace import open_workspace
from copylift.writing.drafting import finish
from copylift.writing.lessons import is_held_out
from copylift.writing.pages import sample_products

DRAFTS = 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 256 if DEVICE == "cuda" else 32


def in_groups(texts):
    return [texts[at : at + DRAFTS] for at in range(0, len(texts), DRAFTS)]


def ours(folder):
    decoders = Decoders(folder, 0)

    def sample(prompts):
        shares = decoders.map(lambda decoder, share: decoder.sample(share, DRAFTS), prompts)
        return [texts for share in shares for texts in share]

    return sample


def stock(folder, *, tuned=False):
    """Tuned: a translator for each core, and each prompt encoded once, but the whole vocabulary."""
    threads = {"inter_threads": torch.get_num_threads(), "intra_threads": 1} if tuned else {}
    translator = ctranslate2.Translator(str(folder / DECODER_FOLDER), DEVICE, compute_type="int8", **threads)
    alphabet, repeats = Alphabet(folder), 1 if tuned else DRAFTS

    def sample(prompts):
        results = translator.translate_batch(
            [alphabet.split(prompt) for prompt in prompts for _ in range(repeats)],
            max_batch_size=BATCH * repeats // DRAFTS,
            num_hypotheses=DRAFTS // repeats,
            max_decoding_length=MOST_TOKENS,
            **SAMPLING,
        )
        return in_groups([alphabet.join(tokens) for result in results for tokens in result.hypotheses])

    return sample


def generate(folder):
    model, alphabet = AutoModelForSeq2SeqLM.from_pretrained(folder).to(DEVICE), Alphabet(folder)
    tokens = {number: token for token, number in alphabet.vocabulary().items()}

    def sample(prompts):
        order, written = sorted(prompts, key=len), {}
        for at in range(0, len(order), BATCH // DRAFTS):
            batch = order[at : at + BATCH // DRAFTS]
            rows = [torch.tensor(alphabet.numbers(prompt)) for prompt in batch]
            padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(DEVICE)
            texts = model.generate(
                padded,
                attention_mask=padded != 0,
                do_sample=True,
                top_k=SAMPLING["sampling_topk"],
                temperature=SAMPLING["sampling_temperature"],
                num_return_sequences=DRAFTS,
                max_new_tokens=MOST_TOKENS,
            )
            spelt = [
                alphabet.join([tokens.get(n, "") for n in text if n]).removesuffix(END)
                for text in texts.tolist()
            ]
            written |= zip(batch, in_groups(spelt), strict=True)
        return [written[prompt] for prompt in prompts]

    return sample


def quality(briefs, written):
    """The share of texts that pass, each checked alone, and of those that are clearly different."""
    passed = different = 0
    for (facts, brief), targets in zip(briefs, written, strict=True):
        texts = [finish(text, facts, Policy()) for target in targets if (text := brief.render(target))]
        texts = [text for text in texts if not check_texts([text], facts)[0]]
        passed, different = passed + len(texts), different + count_different(texts, facts)
    return passed / (DRAFTS * len(briefs)), different / (DRAFTS * len(briefs))


def compare(folder, briefs):
    prompts, speeds = [brief.prompt() for _, brief in briefs], {}
    print(f"{len(prompts)} products, {DRAFTS} texts each, on {DEVICE}")
    for name, load in {
        "copylift": ours,
        "CTranslate2 int8": stock,
        "CTranslate2 int8, tuned": lambda folder: stock(folder, tuned=True),
        "transformers generate": generate,
    }.items():
        sample = load(folder)
        sample(prompts[:8])
        start = time.perf_counter()
        written = sample(prompts)
        speeds[name] = DRAFTS * len(prompts) / (time.perf_counter() - start)
        passed, different = quality(briefs, written)
        print(
            f"{name:24} {speeds[name]:6.0f} texts/s, ours {speeds['copylift'] / speeds[name]:4.1f}×; "
            f"{passed:.1%} pass, {different:.1%} clearly different",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, nargs="?")
    parser.add_argument("--products", type=int, default=100)
    parser.add_argument("--size", choices=["tiny", "small", "base"], default="base", help="of a built model")
    options = parser.parse_args()
    if options.workspace:
        with (
            open_workspace(Settings(home=options.workspace)) as workspace,
            workspace.engine.connect() as connection,
        ):
            folder = find_model(connection, "writer").path(workspace)
            products = sample_products(connection, 12 * options.products, 1)
        compare(folder, briefs_of(p for p in products if is_held_out(p.product_id))[: options.products])
        return
    with tempfile.TemporaryDirectory() as scratch:
        base = built_from_config(Path(scratch, "base"), options.size)
        examples = examples_of(briefs_of(generated_products(1000)), 4000, Random(0))
        start = time.perf_counter()
        fine_tune(Job(base, examples, [], 0.02), Path(scratch, "tuned"))
        print(f"Tuned on {len(examples) / (time.perf_counter() - start):.0f} examples/s")
        compare(Path(scratch, "tuned"), briefs_of(generated_products(options.products, seed=1)))


if __name__ == "__main__":
    main()
