"""Models built from a config, and examples to train them on. Neither needs a download."""

from itertools import cycle, islice
from random import Random

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

from copylift.catalog.products import Product
from copylift.nets.t5_alphabet import END, SLOTS
from copylift.nets.t5_examples import Example
from copylift.simulation.catalog import generate_catalog
from copylift.writing.briefing import make_brief
from copylift.writing.composing import compose, compose_target

SIZES = {
    "tiny": {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 1, "num_heads": 4, "vocab_size": 1024},
    "small": {},
    "base": {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12},
}


def generated_products(count, seed=0):
    rows = generate_catalog(count, seed).iter_rows()
    return [Product(key, title, text, {"category": kind}) for key, title, text, kind in rows]


def briefs_of(products):
    """The facts and the brief of each product that has something to say."""
    pairs = ((facts := product.facts(), make_brief(facts)) for product in products)
    return [(facts, brief) for facts, brief in pairs if brief and brief.facts]


def examples_of(briefs, count, chance):
    shuffled = (brief.shuffled(chance) for _, brief in islice(cycle(briefs), count))
    return [Example(brief.prompt(), compose_target(brief, chance)) for brief in shuffled]


def built_from_config(folder, size):
    """A T5 with random weights, and a vocabulary learnt from the generated catalog."""
    torch.manual_seed(0)
    chance = Random(0)
    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()])
    special = ["<pad>", END, "<unk>", *(f"<extra_id_{number}>" for number in range(SLOTS))]
    texts = (compose(brief, chance) for _, brief in briefs_of(generated_products(300)))
    pieces.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=1024, special_tokens=special, show_progress=False)
    )
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces, pad_token="<pad>", eos_token=END, unk_token="<unk>"
    )
    tokenizer.save_pretrained(folder)
    T5ForConditionalGeneration(T5Config(decoder_start_token_id=0, **SIZES[size])).save_pretrained(folder)
    return folder
