"""Enough English to set a shop's phrase in a sentence."""

import re

COUNTED = frozenset(
    """
    adapter antenna armrest back backrest band base battery belt bezel blade body border bow box bracelet
    brim buckle bulb button cable camera cap capacity case chain charger charm clasp clip closure coating
    collar compartment cord count cover crewneck crown cuff cup cushion cut design dial display door drawer
    drawstring edge face fastening filter finish fit flap fly footbed formula fragrance frame front grip
    gusset handle head headboard heel hem hemline hood hook insole keyboard knob label layer leg
    lens lid liner lining lock logo look loop mechanism midsole motif motor mount movement neck
    neckline opening outsole panel patch pattern pendant placket pleat plug pocket port pouch print
    processor rim rise scent screen seam seat sensor shade shaft shape shell silhouette slit slot socket
    sole spout stand strap stripe surface switch tab texture tie timer tip toe tray trim upper vent waist
    waistband wash weave wheel yoke zip zipper
    """.split()  # noqa: SIM905
)
"""Parts of products that take "a"."""
UNCOUNTED = frozenset(
    """
    construction control coverage cushioning detail detailing embellishment embroidery fabric fade hardware
    insulation knit lace mesh padding piping protection ribbing stitching storage styling
    support ventilation
    """.split()  # noqa: SIM905
)
COLOUR = re.compile(
    r"\b(?:black|white|gr[ae]y|red|blue|navy|green|olive|yellow|orange|pink|purple|brown|beige|tan|cream|"
    r"maroon|burgundy|teal|charcoal|mustard|khaki|gold|golden|silver|peach|multi-?colou?r\w*)\b",
    re.IGNORECASE,
)
# A verb or a pronoun marks a clause, which cannot be set in a list of things.
CLAUSE = re.compile(
    r"\b(?:is|are|was|were|be|will|can|may|do|does|has|have|makes?|keeps?|gives?|lets?|comes?|goes|offers?|"
    r"adds?|provides?|ensures?|helps?|allows?|it|its|this|that|these|they|you|your|we|our|i|my|which|when|"
    r"if|so|but)\b",
    re.IGNORECASE,
)
QUALITY = re.compile(
    r"(?:[a-z]+[ -])?(?:[a-z]+(?:less|proof)|(?:wash|adjust|breath|fold|recharge|stack|remov|port)able|"
    r"(?<=[ -])length|detachable|"
    r"reversible|resistant|safe|lightweight|luminous|non-?stick|(?:un)?lined|padded|handmade|handcrafted)",
    re.IGNORECASE,
)
PREPOSITION = re.compile(
    r"\s(?:with|for|at|on|in|of|to|by|from|along|across|around|through|throughout|under|against)\s",
    re.IGNORECASE,
)
_COUNTING = re.compile(
    r"(?:an?|the|one|multiple|no)\s|\d+\s(?!(?:[cm]?m|ml|l|k?g|oz|"
    r"inch|litre|liter|mah|w|v|gb)\b)",
    re.IGNORECASE,
)
_VOWEL_SOUND = re.compile(
    r"(?!uni|us[be]|eu|one|u[ -]|uv)[aeiou]|8|1[18](?!\d)|(?-i:[FHLMNRSX](?![a-z]))", re.IGNORECASE
)


def head(phrase: str) -> str:
    """The noun that a phrase is about: "pockets" in "two pockets at the front"."""
    return (PREPOSITION.split(phrase)[0].split() or [""])[-1]


def is_plural(noun: str) -> bool:
    noun = noun.lower()
    return bool(re.fullmatch(r"[a-z-]{2,}[^\W\dsui]s", noun)) and noun not in ("lens", "canvas", "series")


def is_same_noun(first: str, second: str) -> bool:
    """Whether two phrases are about the same kind of thing."""
    one, other = (head(phrase).lower().replace("-", "").removesuffix("s") for phrase in (first, second))
    return one == other


def is_part(phrase: str) -> bool:
    noun = head(phrase).lower().rpartition("-")[2]
    return noun in UNCOUNTED or not COUNTED.isdisjoint(
        (noun, noun.removesuffix("s"), noun.removesuffix("es"))
    )


def with_article(phrase: str) -> str:
    """ "zip closure" gives "a zip closure", and "a shoulder straps" loses its slip."""
    noun = head(phrase)
    if is_plural(noun) and " and " not in phrase and not re.match(r"an? (?:few|\w+ of)\b", phrase):
        return re.sub(r"^an? ", "", phrase)
    phrase = phrase if is_plural(noun) else re.sub(r"^1 (?=[a-z]{4})(?!inch|lit|person|year)", "", phrase)
    if _COUNTING.match(phrase) or noun.lower().rpartition("-")[2] not in COUNTED:
        return phrase
    return f"{'an' if _VOWEL_SOUND.match(phrase) else 'a'} {phrase}"


def lowered(phrase: str) -> str:
    """A label's or value's capitals dropped, but for those of "USB", "V-neck" or "LumaTech"."""
    return re.sub(r"\b(?:[A-Z][a-z]+|[A-Z]{5,}|A(?= ))\b(?![™®])", lambda word: word[0].lower(), phrase)


def uncapitalised(phrase: str) -> str:
    """A phrase that began a line. Later capitals may be a name's, unless it is all ordinary words."""
    first, space, rest = phrase.partition(" ")
    if not rest[:1].isupper() or re.match(r"[A-Z]-|[A-Z]{2,4}\b", rest):
        return lowered(first) + space + rest
    return lowered(phrase) if is_part(phrase) and phrase.istitle() else phrase


def joined(value: str) -> str:
    """ "Boys, Girls" as "Boys and Girls"."""
    *others, last = [item.strip() for item in value.split(", ") if item.strip()] or [""]
    return f"{', '.join(others)} and {last.removeprefix('and ')}" if others else last
