"""Which language a text is in, told by its script and its words of grammar."""

import unicodedata
from collections import Counter

from copylift.checks.lexicon import look_up
from copylift.checks.words import words

GRAMMAR = {
    language: frozenset(listed.split())
    for language, listed in {
        "de": "der die das den dem des ein eine einen einem einer und oder mit aus für von zu zum zur im ist "
        "sind hat haben dieser diese dieses diesem sie ihr ihre ihren auf auch sich wird sehr bei",
        "fr": "le la les l un une des du de d et ou avec pour en dans sur est sont ce cet cette ces vous "
        "votre vos son sa ses au aux qui très",
        "es": "el la los las un una unos unas y o con para de del en es son este esta estos estas tu su sus "
        "por que al muy tiene",
        "it": "il lo la i gli le un uno una e o con per di del della dei in è sono questo questa questi tuo "
        "tua che da dal ha molto",
        "pt": "o a os as um uma e ou com para de do da dos das em na é são este esta seu sua que por tem "
        "muito",
        "nl": "de het een en of met voor van in op is zijn heeft deze dit je jouw uw die dat ook zeer bij",
        "sv": "en ett och eller med för av i på är har den det denna din som till",
        "pl": "i w z na do dla jest są ten ta to się oraz który która od",
        "tr": "ve bir bu ile için çok olan daha her",
        "id": "dan yang dengan untuk dari ini itu anda adalah di",
    }.items()
}
NAMES = {
    "en": "English", "de": "German", "fr": "French", "es": "Spanish", "it": "Italian", "pt": "Portuguese",
    "nl": "Dutch", "sv": "Swedish", "pl": "Polish", "tr": "Turkish", "id": "Indonesian", "zh": "Chinese",
    "ja": "Japanese", "ko": "Korean", "ru": "Cyrillic script", "ar": "Arabic script",
    "hi": "Devanagari script", "el": "Greek", "he": "Hebrew", "th": "Thai",
}  # fmt: skip
_SCRIPTS = {
    "CJK": "zh", "HIRAGANA": "ja", "KATAKANA": "ja", "HANGUL": "ko", "CYRILLIC": "ru", "ARABIC": "ar",
    "DEVANAGARI": "hi", "GREEK": "el", "HEBREW": "he", "THAI": "th",
}  # fmt: skip
SAMPLE = 600
"""Characters, which are enough to tell."""


def language_of(text: str) -> str | None:
    """A key of `NAMES`, or None where too little tells."""
    said = words(text[:SAMPLE])
    if not text.isascii():
        scripts = Counter(
            _SCRIPTS.get(unicodedata.name(word[0], "?").split()[0]) for word in said if word.isalpha()
        )
        if scripts.total() > 2 * scripts.pop(None, 0) and scripts:
            return "ja" if "ja" in scripts else scripts.most_common(1)[0][0]
    # Other languages borrow English words for things, so their few listed words count for more.
    unknown = [word for word in said if look_up(word)[1].role == "unknown"]
    english = len(said) - len(unknown)
    if english > 2 * len(unknown):
        return "en"
    shared = {word for word in said if len(word) < 3}
    scores = {
        language: 2 * len(listed.intersection(unknown))
        + len(listed & shared) * bool(listed.intersection(unknown))
        for language, listed in GRAMMAR.items()
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > max(english, 3) else "en" if english > 1 else None
