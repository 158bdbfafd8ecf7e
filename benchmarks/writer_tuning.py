"""How soon fine-tuning reaches the held-out loss of a default `Seq2SeqTrainer`, on the same examples.

The peer runs as it comes or, with `--rate`, for one epoch at that learning rate. Ours is given twice as many
examples each time until its loss is as low. Times include loading and saving the model.
"""

import argparse
import tempfile
import time
from pathlib import Path
from random import Random

import torch
from accelerate.state import AcceleratorState
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from benchmarks.writer_catalogs import CATALOGS, read_file
from benchmarks.writer_models import briefs_of, examples_of
from copylift.nets.pretrained import fetch
from copylift.nets.t5_alphabet import Alphabet
from copylift.nets.t5_examples import Job
from copylift.nets.t5_loss import Likelihood, loss_per_token, to_rows
from copylift.nets.t5_training import fine_tune
from copylift.settings import Settings
from copylift.writing.base_model import base_model
from copylift.writing.training import FIRST_RATE

HELD_OUT = 64


def held_out_loss(folder, held_out):
    """One measure for both: for each token, over the whole vocabulary."""
    rows = to_rows(held_out, Alphabet(folder))
    model = AutoModelForSeq2SeqLM.from_pretrained(folder).to("cuda" if torch.cuda.is_available() else "cpu")
    return loss_per_token(Likelihood(model, rows).eval(), rows, 16)


def peer(base, examples, out, **arguments):
    tokenizer, model = AutoTokenizer.from_pretrained(base), AutoModelForSeq2SeqLM.from_pretrained(base)
    trainer = Seq2SeqTrainer(
        model,
        Seq2SeqTrainingArguments(out, save_strategy="no", disable_tqdm=True, **arguments),
        DataCollatorForSeq2Seq(tokenizer, model),
        [{"input_ids": row.prompt, "labels": row.target} for row in to_rows(examples, Alphabet(base))],
        processing_class=tokenizer,
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    trainer.save_model()
    AcceleratorState._reset_state(reset_partial_state=True)  # or ours would inherit its precision


def ours(base, examples, out):
    fine_tune(Job(base, examples, [], FIRST_RATE), out)


def timed(train, base, examples, held_out, **arguments):
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        train(base, examples, Path(out), **arguments)
        return time.perf_counter() - start, held_out_loss(Path(out), held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--examples", type=int, default=400)
    parser.add_argument("--rate", type=float)
    options = parser.parse_args()
    chance, base = Random(0), fetch(base_model(Settings()))
    products = [
        product
        for file in CATALOGS.values()
        for product in chance.sample(read_file(options.data / file), 200)
    ]
    briefs = briefs_of(chance.sample(products, len(products)))
    held_out = examples_of(briefs[:HELD_OUT], HELD_OUT, chance)
    examples = examples_of(briefs[HELD_OUT:], options.examples, chance)
    arguments = {"learning_rate": options.rate, "num_train_epochs": 1} if options.rate else {}
    seconds, loss = timed(peer, base, examples, held_out, **arguments)
    print(f"Seq2SeqTrainer {arguments or 'by default'}: loss {loss:.3f} in {seconds:.1f} s", flush=True)
    for count in (len(examples) // 4, len(examples) // 2, len(examples)):
        our_seconds, our_loss = timed(ours, base, examples[:count], held_out)
        verdict = f"{seconds / our_seconds:.1f}× as fast" if our_loss <= loss else "not reached"
        print(
            f"copylift, {count} examples: loss {our_loss:.3f} in {our_seconds:.1f} s, {verdict}", flush=True
        )
        if our_loss <= loss:
            break


if __name__ == "__main__":
    main()
