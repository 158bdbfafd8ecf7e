"""The pretrained model that a first writer starts from, and whether it can write a catalog's language."""

from collections import Counter
from collections.abc import Sequence

from copylift.catalog.products import Product
from copylift.checks.language import NAMES, SAMPLE
from copylift.errors import NotReadyError
from copylift.nets.t5_alphabet import Alphabet
from copylift.nets.t5_decoding import count_gpus
from copylift.settings import Settings
from copylift.writing.briefing import ENGLISH

CPU_MODEL, GPU_MODEL = "google-t5/t5-small", "google/flan-t5-base"
MULTILINGUAL_MODEL = "bigscience/mt0-small"
T5_LANGUAGES = ("en", "de", "fr", "ro")
T5_VOCABULARY = 32_128
SAMPLED = 300
MOST_UNSPELT = 0.2
"""The share of a catalog's words, since an English one has accented names too."""


def base_model(settings: Settings) -> str:
    return settings.writer_model or (GPU_MODEL if count_gpus() else CPU_MODEL)


def catalog_language(products: Sequence[Product], alphabet: Alphabet, settings: Settings) -> str:
    """The commonest language, if this writer can be taught it."""
    found = Counter(product.facts().language or ENGLISH for product in products[:SAMPLED])
    ((language, _),) = found.most_common(1)
    remedies = []
    is_unlisted = language == ENGLISH and _share_unspelt(products[:SAMPLED], alphabet) > MOST_UNSPELT
    if is_unlisted or (language not in T5_LANGUAGES and len(alphabet.vocabulary()) <= T5_VOCABULARY):
        remedies.append(
            f"{base_model(settings)} cannot write it: set COPYLIFT_WRITER_MODEL={MULTILINGUAL_MODEL}."
        )
    if (is_unlisted or language != ENGLISH) and not settings.teacher_model:
        remedies.append("Texts composed without a teacher are English: set COPYLIFT_TEACHER_MODEL.")
    if remedies:
        name = "a language with other letters than English" if is_unlisted else NAMES[language]
        raise NotReadyError(" ".join([f"The catalog is in {name}.", *remedies]))
    return language


def _share_unspelt(products: Sequence[Product], alphabet: Alphabet) -> float:
    """Of the words, those with letters that the model lacks. This finds languages that have no name here."""
    words = [word for p in products for word in f"{p.title} {p.description[:SAMPLE]}".split()]
    foreign = (word for word in words if any(letter.isalpha() and not letter.isascii() for letter in word))
    return sum(not alphabet.can_spell(word) for word in foreign) / max(1, len(words))
