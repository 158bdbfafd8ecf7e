import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copylift.checks.facts import Facts
from copylift.checks.fitness import check_texts, find_problem
from copylift.checks.policy import Policy
from copylift.checks.similarity import count_different, similarity
from copylift.errors import InputError

SHIRT = Facts(
    "Harbor™ Navy Shirt",
    "Has short sleeves, a long hem, 2 pockets and 7 buttons.Linen bodyLeather collar. Lining: 90% viscose, "
    "10% silk. Not for the dryer, iron. Also available in red.\nNot included:\nsilver pin",
    {"Waterproof": "No", "CollarType": "Mandarin", "price": "49", "brand": "Green Lane", "tags": "wool, 12"},
)
WATCH = Facts(
    "Tempo Analog Watch",
    "Buy it online at Rs. 599. Free Shipping. Microwave yourself some lunch.",
    {
        "specifications": '{"spec"=>[{"key"=>"Dial Color", "value"=>"Black"}, {"key"=>"Dial Shape", '
        '"value"=>"Round"}, {"key"=>"Strap Color", "value"=>"Brown"}, {"key"=>"Strap Material", '
        '"value"=>"Faux Leather"}, {"key"=>"Width", "value"=>"4 cm"}, {"key"=>"Height", "value"=>"5 cm"}, '
        '{"key"=>"Scratch Resistant", "value"=>"No"}, {"key"=>"Shock Resistant", "value"=>"Yes"}]}',
        "weight_g": "60",
    },
)


def findings(text, facts=SHIRT, policy=None):
    (found,) = check_texts([text], facts, policy or Policy())
    return [(finding.kind, text[finding.start : finding.end]) for finding in found]


@pytest.mark.parametrize(
    ("facts", "text"),
    [
        (SHIRT, "Meet the Harbor Navy Shirt. It has short sleeves and two handy pockets."),
        (SHIRT, "You will love this blue linen shirt, with its mandarin collar!"),
        (SHIRT, "A short-sleeved top by Green Lane that takes you from lazy brunches to long evenings."),
        (SHIRT, "The collar is leather, and the lining is 10% silk. Not waterproof."),
        (SHIRT, "Team this navy shirt with white sneakers or black jeans. You can't go wrong."),
        (SHIRT, "Why you will like it:\n- Short sleeves\n- 7 buttons"),
        (WATCH, "A round black dial and a brown leatherette strap make this timepiece a joy."),
        (WATCH, "This shock-resistant analogue watch is 40 mm wide and weighs 60 grams."),
    ],
)
def test_true_texts_pass_in_any_words(facts, text):
    assert findings(text, facts) == []


@pytest.mark.parametrize(
    ("facts", "said", "kind", "marked"),
    [
        (SHIRT, "is pure cotton", "material", "cotton"),
        (SHIRT, "is made of wool", "material", "wool"),
        (SHIRT, "has 3 pockets", "number", "3"),
        (SHIRT, "has twelve pockets", "number", "twelve"),
        (SHIRT, "has 49 buttons", "number", "49"),
        (SHIRT, "has 7 pockets", "pairing", "7 pockets"),
        (SHIRT, "has long sleeves", "pairing", "long sleeves"),
        (SHIRT, "has sleeves that are long", "pairing", "sleeves that are long"),
        (SHIRT, "has a linen collar", "pairing", "linen collar"),
        (SHIRT, "is a leather shirt", "pairing", "leather shirt"),
        (SHIRT, "is made of silk", "pairing", "silk"),
        (SHIRT, "has a 90% silk lining", "pairing", "90% silk"),
        (SHIRT, "comes in red", "colour", "red"),
        (SHIRT, "is green", "colour", "green"),
        (SHIRT, "comes in XL", "size", "XL"),
        (SHIRT, "is by Nike", "brand", "Nike"),
        (SHIRT, "is by Next", "brand", "Next"),
        (SHIRT, "has a silver pin", "colour", "silver"),
        (SHIRT, "has a hood", "feature", "hood"),
        (SHIRT, "has raised edges", "feature", "raised"),
        (SHIRT, "has epaulettes", "feature", "epaulettes"),
        (SHIRT, "is wrinkle-free", "feature", "wrinkle"),
        (SHIRT, "has no pockets", "denial", "pockets"),
        (SHIRT, "is sleeveless", "denial", "sleeveless"),
        (SHIRT, "is waterproof", "denial", "waterproof"),
        (SHIRT, "is easy to iron", "denial", "iron"),
        (SHIRT, "is organic", "eco", "organic"),
        (SHIRT, "relieves eczema", "medical", "eczema"),
        (SHIRT, "is guaranteed", "guarantee", "guaranteed"),
        (SHIRT, "is the best shirt", "superlative", "best"),
        (SHIRT, "is our softest yet", "superlative", "softest"),
        (SHIRT, "is the most comfortable shirt", "superlative", "most"),
        (SHIRT, "is yours for $49", "price", "$49"),
        (SHIRT, "is 20% off", "price", "20% off"),
        (WATCH, "has free shipping", "delivery", "shipping"),
        (WATCH, "has a brown dial", "pairing", "brown dial"),
        (WATCH, "has a leather strap", "material", "leather"),
        (WATCH, "is 5 cm wide", "pairing", "5 cm wide"),
        (WATCH, "has a height of 4 cm", "pairing", "height of 4 cm"),
        (WATCH, "is 4 inches wide", "unit", "4 inches"),
        (WATCH, "is scratch resistant", "denial", "scratch"),
        (SHIRT, "has 1<unk> pockets", "damage", "<unk>"),
        (SHIRT, "is the HarborTM shirt", "damage", "TM"),
        (SHIRT, "has <b>pockets</b>", "markup", "<b>"),
        (SHIRT, "is by [brand]", "markup", "[brand]"),
        (SHIRT, "has short sleeves and", "broken", "and."),
        (SHIRT, "has short sleeves and short sleeves", "repetition", "short sleeves"),
        (SHIRT, "has has pockets", "repetition", "has has"),
    ],
)
def test_a_fault_is_found_with_its_kind_and_place(facts, said, kind, marked):
    assert (kind, marked) in findings(f"The {facts.title} {said}.", facts)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The Harbor Navy Shirt has short", "cut-off"),
        ("Navy.", "length"),
        ("Navy shirt. " * 500, "length"),
        ("Dieses Hemd ist aus Leinen und hat eine Tasche.", "language"),
        ("这件衬衫有两个口袋。", "language"),
    ],
)
def test_faults_of_the_whole_text(text, kind):
    assert findings(text)[0][0] == kind


def test_another_language_may_use_its_grammar_and_the_products_words():
    facts = Facts("Hemd Sylt", "Das Hemd ist aus Leinen und hat 2 Taschen.")
    assert findings("Ein Hemd aus Leinen mit 2 Taschen.", facts) == []
    assert findings("Ein Hemd aus Seide mit 2 Taschen.", facts)[0][1] == "Seide"


def test_a_claim_passes_where_the_products_own_data_makes_it():
    facts = Facts("Organic Cotton Tee", "Water resistant.\nWarranty: 12 months")
    assert findings("An organic tee that is water-resistant, with a 1 year warranty.", facts) == []
    assert findings("An organic tee that is waterproof.", facts) == [("protection", "waterproof")]
    assert findings("An organic tee with a 2 year warranty.", facts) == [("number", "2 year")]


def test_the_shops_own_words():
    policy = Policy(banned=["pocket", "love*", "must have"], required=["Green Lane"], proven=["free returns"])
    assert findings("A shirt by green  lane, with free returns.", policy=policy) == []
    assert findings("A lovely must-have shirt with Pockets.", policy=policy) == [
        ("banned", "lovely"),
        ("banned", "must-have"),
        ("banned", "Pockets"),
        ("required", ""),
    ]
    assert list(Policy(banned=["ass", "c++"]).find_banned("A classic c.")) == []
    with pytest.raises(InputError, match="banned"):
        Policy(banned=["lane"], required=["Green Lane"])


def test_near_copies_give_way_to_the_first_and_to_rivals():
    first = "Meet the Harbor™ Navy Shirt. It has short sleeves, a long hem, 2 pockets and 7 buttons."
    close, other = first.replace("Meet", "Enjoy"), "Short sleeves make the Harbor™ Navy Shirt a joy."
    checked = check_texts([first, close, other], SHIRT)
    assert [[finding.kind for finding in found] for found in checked] == [[], ["near-copy"], []]
    assert check_texts([first], SHIRT, rivals=[close])[0][0].kind == "near-copy"
    assert similarity(first, first.upper(), SHIRT) == 1
    assert count_different([first, close, other], SHIRT) == 2


def test_facts_and_findings_survive_a_trip_to_another_process():
    text = "The Harbor Navy Shirt has 3 pockets."
    found = check_texts([text], SHIRT)
    facts, policy, copied = pickle.loads(pickle.dumps((SHIRT, Policy(banned=["x"]), found)))
    assert check_texts([text], facts, policy) == copied == found


TOKENS = "no not with in of is , : ( - . \n 2 ½ 1/0 cm x % free safe non İ dial long red"
PIECES = st.sampled_from(TOKENS.split(" "))
PROSE = st.one_of(st.text(max_size=40), st.lists(PIECES, max_size=12).map(" ".join))


@given(PROSE, PROSE, PROSE, PROSE)
def test_an_invented_material_never_passes_and_findings_stay_inside_the_text(
    title, description, value, around
):
    text = f"{around}\nIt is made of cashmere."
    (found,) = check_texts([text], Facts(title, description, {around: value}))
    assert "cashmere" in [text[finding.start : finding.end] for finding in found]
    assert all(0 <= finding.start <= finding.end <= len(text) for finding in found)
    assert find_problem(text, Facts(title, description)) is not None


@pytest.mark.parametrize(
    ("description", "false", "true"),
    [
        ("100% Silk, 2nd 100% Cotton.", "It is made of 100% silk.", "It is 100% silk and 100% cotton."),
        (
            "100% Leather, 57% Viscose, 43% Polyester.",
            "A skirt in pure leather.",
            "A skirt with some leather.",
        ),
        ("96% Cotton, 4% Elastane, Lining 100% Silk.", "It is made of elastane.", "It is made of cotton."),
        (
            "One loop on the back, has two straps",
            "The loop on the back has two straps.",
            "It has two straps.",
        ),
    ],
)
def test_a_part_is_not_taken_for_the_whole_or_for_another_part(description, false, true):
    facts = Facts("Washed Skirt", description)
    assert [kind for kind, _ in findings(false, facts)] == ["pairing"]
    assert findings(true, facts) == []
