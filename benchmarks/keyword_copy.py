"""Keyword copy for held-out products: Cross-GRU beside T5 and an attention GRU.

python -m benchmarks.keyword_copy DATA_FOLDER myntra|advertisegen [--home FOLDER] [t5 cross-gru attention-gru]
"""

import argparse
import tempfile
import time
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

import polars as pl

from copylift.catalog.importing import import_catalog
from copylift.catalog.products import Product
from copylift.checks.fitness import find_problem
from copylift.checks.policy import Policy
from copylift.checks.title_words import Title
from copylift.nets.seq_decoding import Search
from copylift.nets.seq_generator import Design
from copylift.nets.seq_training import Trainer
from copylift.nets.seq_vocabulary import Source
from copylift.settings import Settings
from copylift.store.workspace import open_workspace
from copylift.writing.choosing import find_writer
from copylift.writing.drafting import finish
from copylift.writing.keywords import examples
from copylift.writing.keywords.sets import as_prose, as_set, keywords_of, names_of
from copylift.writing.keywords.training import schedule_for, train_keywords
from copylift.writing.keywords.writer import load_search, write_texts
from copylift.writing.metrics import back_bleu, bleu, share_used

TESTS = 400


def myntra(data, workspace, folder):
    """Split on the description, since descriptions repeat. The rest is imported as the catalog."""
    rows = pl.read_csv(data / "catalog/myntra_catalog.csv.gz", infer_schema=False).fill_null("")
    rows = rows.select(
        product_id="ProductID",
        title="ProductName",
        description="Description",
        brand="ProductBrand",
        gender="Gender",
        colour=pl.col("PrimaryColor").str.strip_chars(),
    )
    is_test = pl.Series([zlib.crc32(text.encode()) % 10 == 9 for text in rows["description"]])
    rows.filter(~is_test).write_csv(folder / "catalog.csv")
    import_catalog(workspace, folder / "catalog.csv")
    chosen = (
        rows.filter(is_test).unique("description", keep="first", maintain_order=True).sample(TESTS, seed=0)
    )
    products = [Product(*row[:3], dict(zip(rows.columns[3:], row[3:], strict=True))) for row in chosen.rows()]
    # Descriptions that differ can still begin alike, and only their beginnings are learnt.
    known = {as_prose(text) for text in rows.filter(~is_test)["description"].unique()}
    products = [product for product in products if as_prose(product.description) not in known]
    return None, examples.from_catalog(workspace), examples.catalog_lessons(products, 0), products


def advertisegen(data, workspace, folder):
    """Its own keywords, whether or not its text uses them."""

    def read(name):
        values = pl.col("content").str.replace_all("[^*#]+#", "").str.replace_all("*", ",", literal=True)
        rows = pl.read_parquet(data / f"catalog/advertisegen_{name}.parquet")
        return rows.select(keywords=values, text=pl.col("summary").str.replace_all("<UNK>", ""))

    read("train_5000").write_csv(path := folder / "texts.csv")
    held_out = read("dev").sample(TESTS, seed=0).rows()
    tests = [examples.Lesson(as_set(keywords.split(",")), text, "file") for keywords, text in held_out]
    return path, examples.from_file(workspace, path, None)[0], tests, []


def attribute_keywords(product):
    """What a user might type, with no phrase of the description."""
    facts = product.facts()
    title = Title(facts.title, facts.pairs)
    kinds = [title.said([kind]).lower() for kind in title.kinds[:1]]
    return as_set([*names_of(title, facts), product.attributes["colour"].lower(), *kinds])


def show(name, search, lessons, tests, products, seconds):
    """With `products`, it also writes from their attributes alone, and checks drafts for them."""
    sets, references = [test.keywords for test in tests], [test.text for test in tests]
    texts = [own[0] for own in write_texts(search, sets)]
    bleus = "/".join(f"{100 * bleu(texts, references, order):.1f}" for order in (2, 3, 4))
    back = back_bleu(texts, [lesson.text for lesson in Random(0).sample(lessons, TESTS)])
    line = f"keywords used {share_used(sets, texts):.1%}, BLEU-2/3/4 {bleus}, Back-BLEU-2 {100 * back:.1f}"
    if products:
        few = [keywords for keywords in map(attribute_keywords, products) if keywords]
        line += f", of attributes alone {share_used(few, [own[0] for own in write_texts(search, few)]):.1%}"
    if products and name == "t5":
        facts, policy = [product.facts() for product in products], Policy()
        drafts = zip(facts, write_texts(search, list(map(keywords_of, facts))), strict=True)
        passed = sum(any(not find_problem(finish(t, one, policy), one) for t in own) for one, own in drafts)
        line += f", drafts that pass {passed / len(facts):.1%}"
    print(f"{name:28} {line}; {seconds:.0f} CPU seconds\n    {texts[0]}\n    {texts[1]}", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus", choices=["myntra", "advertisegen"])
    parser.add_argument("models", nargs="*", default=["t5", "cross-gru", "attention-gru"])
    parser.add_argument("--home", type=Path, help="Keep T5 in this workspace, or take it from there.")
    parser.add_argument("--steps", type=int, help="Train the GRUs for fewer steps than the product does.")
    arguments = parser.parse_intermixed_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_workspace(Settings(home=arguments.home or Path(scratch, "home"))) as workspace,
    ):
        read = myntra if arguments.corpus == "myntra" else advertisegen
        path, lessons, tests, products = read(arguments.data, workspace, Path(scratch))
        used = share_used([test.keywords for test in tests], [test.text for test in tests])
        print(
            f"{len(lessons):,} training texts; the {len(tests)} references use {used:.1%}",
            flush=True,
        )
        for name in arguments.models:
            began = time.process_time()
            if name == "t5":
                if products:  # t5-small cannot spell Chinese
                    search = load_search(
                        name,
                        (find_writer(workspace, "keywords") or train_keywords(workspace, path, name)).path(
                            workspace
                        ),
                    )
                    show(name, search, lessons, tests, products, time.process_time() - began)
                continue
            pairs = [(Source(keywords=lesson.keywords), lesson.text) for lesson in lessons]
            schedule = schedule_for(len(pairs), 0)
            schedule = replace(schedule, steps=arguments.steps or schedule.steps)
            trainer = Trainer(pairs, Design(name), schedule)
            search = partial(trainer.model.write, how=Search())
            trainer.imitate()
            show(name, search, lessons, tests, products, seconds := time.process_time() - began)
            if name == "cross-gru":
                began = time.process_time()
                trainer.compete()
                seconds += time.process_time() - began
                show(f"{name}, adversarial", search, lessons, tests, products, seconds)


if __name__ == "__main__":
    main()
