from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.writer_models import generated_products
from copylift.checks.facts import Facts
from copylift.checks.fitness import find_problem
from copylift.checks.policy import Policy
from copylift.writing.brief import Brief, Fact
from copylift.writing.briefing import make_brief
from copylift.writing.composing import compose, compose_target
from copylift.writing.drafting import finish


def said(*data, **options):
    return [fact.words for fact in make_brief(Facts(*data), **options).facts]


@pytest.mark.parametrize(
    ("description", "facts"),
    [
        ("Red boot, has a round toe, and 2 buckles", ["a round toe", "2 buckles"]),
        (
            "Suede upperCushioned footbedClosure: Velcro",
            ["a suede upper", "a cushioned footbed", "a velcro closure"],
        ),
        (
            "Red boot, slim fit, no lining, has a button and zip closure",
            ["a slim fit", "a button and zip closure"],
        ),
        ("Red boot, has a shoulder straps, unlined", ["shoulder straps", "is unlined"]),
        ("This boot is warm and features a wool lining.", ["This boot is warm and features a wool lining."]),
        (
            "80% Wool, 20% Nylon, Lining 100% Silk. Made in U.K.",
            ["80% wool and 20% nylon", "is made in the U.K."],
        ),
        ("Red boot, has a zip. Leather upper, has a bow", ["a zip"]),
        ("100% Silk, 100% Cotton.", ["100% Silk, 100% Cotton."]),
        ("Rubber sole. One loop on the back, has two straps", ["a rubber sole"]),
        (
            "Red boot, has a hooded, 2 buckles, a woven border Heel Cap",
            ["2 buckles", "a woven border", "a heel cap"],
        ),
        ("Front hook and eye closures at sides", ["front hook and eye closures at sides"]),
        (
            "Rubber sole. Pattern: Printed Suitable For: hiking",
            ["a rubber sole", "a printed pattern", "is suitable for hiking"],
        ),
        ("Mesh upper Padded collar", ["a mesh upper", "a padded collar"]),
        ("Rubber sole, a café crème heel", ["a rubber sole", "a café crème heel"]),
        ("Rubber sole. Pair it with blue jeans, a wool hat and a scarf.", ["a rubber sole"]),
        ("Red boot, has a rubber sole, no steel cap, wool lining or spare laces.", ["a rubber sole"]),
        ("Rubber sole. Free shipping. Buy this boot online for $40. We love this boot.", ["a rubber sole"]),
        ("Rubber sole\nNot included:\nspare laces\nwool lining", ["a rubber sole"]),
        ("Rubber sole. The deluxe boot has a shoe horn, a wax tin.", ["a rubber sole"]),
        ("Rubber sole. Unlike cheap boots that have plastic heels, it lasts.", ["a rubber sole"]),
        ("Rubber sole. Also available in black suede.", ["a rubber sole"]),
    ],
)
def test_facts_are_what_the_description_says_of_this_product(description, facts):
    assert said("Red Boot™", description) == facts


def test_an_accessory_does_not_have_what_its_device_has():
    description = "The Nova 15 has a titanium frame. The case has raised edges."
    assert said("Case for Nova 15", description) == ["raised edges"]


@pytest.mark.parametrize(
    ("attributes", "facts"),
    [
        ({"Dial Shape": "Round", "DialColor": "Black", "Price": "40"}, ["a round black dial"]),
        ({"Water Resistant": "Yes", "Luminous": "No", "new": "Yes"}, ["is water resistant"]),
        ({"Material": "Steel", "Colour": "Pink", "Style Code": "X1"}, ["steel"]),
        ({"specs": '[{"key"=>"Ideal For", "value"=>"Boys, Men"}]'}, ["is ideal for boys and men"]),
        ({"Weight": "40 g", "Width": "3 cm", "Depth": "1"}, ["measures 3 cm in width", "weighs 40 g"]),
    ],
)
def test_attributes_add_what_the_title_leaves_out(attributes, facts):
    assert said("Red Watch", "", attributes) == facts


def test_one_variants_colour_and_a_banned_word_are_left_out():
    data = ("Trail Boot", "Green sole. Padded collar. Cheap buckles.", {"color": "Green, Red"})
    assert said(*data, policy=Policy(banned=["cheap"])) == ["a padded collar", "comes in green and red"]


@pytest.mark.parametrize(
    ("title", "description", "name", "this"),
    [
        (
            "Alto Men Blue Jeans - 32",
            "Blue slim jeans",
            "the Alto Men Blue Jeans",
            "these blue slim jeans from Alto",
        ),
        ("Alto Vase - 16 cm", "", "the Alto Vase (16 cm)", "this Vase from Alto (16 cm)"),
        (
            "Alto Zip Around Wallet",
            "Red zip around wallet",
            "the Alto Zip Around Wallet",
            "this Zip Around Wallet from Alto",
        ),
        ("Alto Cats With Hats Mug", "", "the Alto Cats With Hats Mug", "this Cats With Hats Mug from Alto"),
    ],
)
def test_a_product_has_two_names(title, description, name, this):
    brief = make_brief(Facts(title, description, {"brand": "Alto"}))
    assert (brief.name, brief.this) == (name, this)


FACTS = (Fact("part", "5 pockets"), Fact("part", "a ½ zip"), Fact("predicate", "is lined"))
JEANS = Brief("the Müller™ Jeans", "these jeans", FACTS, plural=True)


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("Meet <0>. It has <8> <7>.", "Meet the Müller™ Jeans. They have a ½ zip and 5 pockets."),
        ("<1> <3>.", "These jeans are lined."),
        ("<1> has <7> <7> <7>.", "These jeans have 5 pockets and a ½ zip."),
        ("<0> is made of <2>. It has <12>. <13>", "These jeans have 5 pockets."),
        ("Meet <0>. It is made of <2>. Enjoy!", "Meet the Müller™ Jeans. They have 5 pockets. Enjoy!"),
        ("Why? It has <7>. Try <1>.", "Why? Try these jeans. They have 5 pockets."),
        ("You get <7>.", "Meet the Müller™ Jeans. You get 5 pockets."),
        ("<0> is made of <2>.", None),
    ],
)
def test_slots_are_filled_once_and_never_with_what_the_product_lacks(target, text):
    assert JEANS.render(target) == text


@given(st.integers(0, 10**6), st.booleans())
def test_a_composed_text_is_true_and_gives_back_its_target(seed, plural):
    (product,) = generated_products(1, seed)
    facts, chance = product.facts(), Random(seed)
    brief = make_brief(facts)
    assert find_problem(finish(compose(brief, chance), facts, Policy()), facts) is None
    more = (Fact("predicate", "is lined"), Fact("predicate", "is padded"), Fact("story", "This one is warm."))
    brief = Brief(brief.name, "this thing", (*brief.facts, *more, Fact("material", "silk")), plural)
    target = compose_target(brief, chance)
    assert brief.target(brief.render(target)) == target


@given(
    st.text(),
    st.text(),
    st.dictionaries(st.sampled_from(["color", "dial type", "pack of", "fit"]), st.text()),
)
def test_any_data_gives_a_brief_or_none(title, description, attributes):
    brief = make_brief(Facts(f"x{title}", description, attributes))
    assert brief is None or not brief.facts or compose(brief, Random(0))


@pytest.mark.parametrize(
    ("attributes", "facts"),
    [
        ({"Battery Type": "1", "Diameter": "0 cm"}, []),
        ({"Battery Type": "Lithium", "Inbuilt Battery": "No"}, []),
        ({"Shoulder Strap": "Adjustable"}, ["Shoulder strap: Adjustable."]),
    ],
)
def test_an_attribute_says_no_more_than_it_means(attributes, facts):
    assert said("Trail Pack", "", attributes) == facts


def test_half_of_a_name_is_not_quoted():
    assert said("VarLane Oak Platter", "Dine with VarLane's fine platters and dishes.") in (
        [],
        ["Dine with VarLane's fine platters and dishes."],
    )
