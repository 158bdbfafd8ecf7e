import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copylift.checks.facts import Facts
from copylift.checks.policy import Policy
from copylift.checks.title_words import Title
from copylift.checks.titles import check_short_title, find_breaches, width_of
from copylift.writing.shortening import shorten

CASE = Facts(
    "Zorblax Tan Faux Leather Case for iPhone 15 Pro, 64 GB, 12 MP - Free Shipping",
    "It has a black strap. Also available in silk.",
    {"brand": "Zorblax", "pattern": "Striped"},
)
SHOE = Facts("2024新款 Nike耐克男士夏季透气仿皮跑步鞋 包邮 黑色")


@pytest.mark.parametrize(
    ("facts", "text", "reason"),
    [
        (CASE, "Zorblax iPhone 15 Pro Case", None),
        (CASE, "ZORBLAX Striped Cases, 64GB", None),
        (CASE, "Zorblax Faux Leather Case", None),
        (CASE, "Zorblax Faux Leather iPhone Case", "is 32 wide"),
        (CASE, "iPhone 15 Pro Case", "drops the brand 'Zorblax'"),
        (CASE, "Zorblax iPhone 15 Pro", "drops what the thing is: 'Case'"),
        (CASE, "Zorblax Leather Case", "says 'Leather'"),
        (CASE, "Zorblax Silk Case", "says 'Silk'"),
        (CASE, "Zorblax Black Case", "Black"),
        (CASE, "Zorblax iPhone 16 Case", "says '16'"),
        (CASE, "Zorblax Case 12 GB", "says '12 GB'"),
        (CASE, "Zorblax Case, Free Shipping", "a promise about delivery"),
        (CASE, "Zorblax <b>Case</b>", "markup"),
        (CASE, "...", "has no words"),
        (SHOE, "Nike耐克男士透气跑步鞋 黑色", None),
        (SHOE, "Nike耐克男士夏季透气仿皮跑步鞋 黑色", "is 35 wide"),
        (SHOE, "耐克跑步鞋", "drops the brand 'Nike'"),
        (SHOE, "Nike男士透气", "drops what the thing is: '跑步鞋'"),
        (SHOE, "Nike真皮跑步鞋", "says '真皮'"),
        (Facts("Acme Steel Garlic Press for Chefs"), "Acme Steel Garlic", "drops what the thing is: 'Press'"),
        (Facts("Red Tape Men Boots", "", {"vendor": "Red Tape"}), "Red Boots", "drops the brand 'Red Tape'"),
        (Facts("Blue Linen Shirt", "", {"vendor": "Our Shop"}), "Linen Shirt", None),
    ],
)
def test_a_short_title_is_held_to_its_product(facts, text, reason):
    found = [finding.reason for finding in check_short_title(text, facts, Policy(title_width=30))]
    assert any(reason in own for own in found) if reason else found == []


@pytest.mark.parametrize(
    ("title", "false", "true"),
    [
        ("Acme Steel Watch with Leather Strap", "Acme Leather Watch", "Acme Watch, Leather Strap"),
        ("Acme Blue Shirt with White Collar", "Acme White Shirt", "Acme Blue Shirt"),
        ("Acme Jacket Not Fully Waterproof", "Acme Waterproof Jacket", "Acme Jacket"),
        ("Acme Jacket No Hood", "Acme Hood Jacket", "Acme Jacket, No Hood"),
        ("Acme PU Leather Wallet", "Acme Leather Wallet", "Acme Wallet"),
        ("Acme Leather Look Wallet", "Acme Leather Wallet", "Acme Leather Look Wallet"),
        ("Acme Gold Colour Necklace", "Acme Gold Necklace", "Acme Necklace"),
        ("Acme人造皮革钱包", "Acme皮革钱包", "Acme钱包"),
        ("Acme Phone 8GB RAM 128GB Storage", "Acme Phone 128GB RAM", "Acme Phone 128 GB"),
        ("Sony KD-43XF85 TV", "Sony KD-43 TV", "Sony KD43XF85 TV"),
        ("bosch wan28201gb washer", "Bosch WAN28201 Washer", "Bosch WAN 28201GB Washer"),
        ("Acme 1/2 inch Drill", "Acme 2 inch Drill", "Acme Drill 1/2 inch"),
        ("Samsung S24+ Phone", "Samsung S24 Phone", "Samsung Phone S24+"),
        ("Apple iPhone 15 Pro Max Phone", "Apple iPhone 15 Pro Phone", "Apple iPhone 15 Pro Max Phone"),
        ("Acme -18C Freezer", "Acme 18C Freezer", "Acme Freezer -18C"),
        ("Acme 3000W Kettle", "Acme 3000 Kettle", "Acme 3000 W Kettle"),
    ],
)
def test_a_titles_own_words_can_be_cut_or_joined_falsely(title, false, true):
    assert check_short_title(false, Facts(title), Policy())
    assert not check_short_title(true, Facts(title), Policy())


@pytest.mark.parametrize(
    ("title", "short"),
    [
        ("Harbor Canvas Tote", "Harbor Canvas Tote"),
        ("The North Face Men's Resolve 2 Waterproof Jacket", "The North Face Men's Jacket"),
        ("New Balance 574 Men's Suede Running Shoes", "New Balance 574 Men's Shoes"),
        ("Apple iPhone 15 Pro Max 256GB Titanium Unlocked", "Apple iPhone 15 Pro Max 256GB"),
        ("Safavieh Vintage Wool Area Rug 120 x 170 cm", "Safavieh Wool Rug 120 x 170 cm"),
        ("NEW Bosch KGN36XW35G frost free fridge freezer", "Bosch KGN36XW35G fridge freezer"),
        ("Fastrack Men Beige & Brown Striped Woven Belt", "Fastrack Men Beige & Brown Belt"),
        (SHOE.title, "Nike耐克男士夏季仿皮跑步鞋 黑色"),
    ],
)
def test_rules_alone_shorten_sensibly(title, short):
    assert shorten(Title(title), 32) == short


def test_a_word_that_tells_two_products_apart_is_kept():
    slim, loose = (Title(f"Levos Men Navy Blue Washed Stretch {fit} Jeans") for fit in ("Skinny", "Bootcut"))
    assert shorten(slim, 26) == "Levos Men Navy Blue Jeans"
    assert shorten(slim, 26, [loose]) == "Levos Men Skinny Jeans"


WORDS = "Acme faux leather black & white 64 GB case for iPhone 15 , - free non slip kettle "
WORDS += "新款 跑步鞋 无糖 X-1 ½ 👍🏽"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=14), st.integers(8, 40))
def test_shortening_keeps_the_brand_and_kind_and_fits_where_they_do(words, width):
    title = Title(" ".join(words))
    short = shorten(title, width)
    assert set(short.split()) <= set(words)
    assert width_of(short) <= max(width, width_of(shorten(title, 1)))
    assert not [finding for finding in find_breaches(short, title, width) if finding.kind == "dropped"]
