import pytest

from copylift.checks.facts import Facts
from copylift.checks.fitness import check_texts
from copylift.checks.kept import with_kept, without_kept
from copylift.checks.words import statements

TOY = Facts(
    "Oak Train",
    "A red train, with a 5 cm funnel, and wheels.\n• Do not soak\nWarning: not for children under 3!",
)
TEXT = "Meet the red Oak Train."


def dropped(text, facts=TOY):
    return [finding.reason for finding in check_texts([text], facts)[0] if finding.kind == "dropped"]


def test_statements_are_demanded_appended_word_for_word_and_taken_off():
    assert len(dropped(TEXT)) == 3
    whole = with_kept(TEXT, TOY)
    assert whole == f"{TEXT}\na 5 cm funnel\nDo not soak\nWarning: not for children under 3!"
    assert check_texts([whole], TOY) == [[]]
    assert with_kept(whole, TOY) == whole
    assert without_kept(whole, TOY) == TEXT


@pytest.mark.parametrize(
    ("said", "topics"),
    [
        ("Its funnel is 50 mm. Never soak it.", ["safety"]),
        ("It has a 15 cm funnel. Soak it. Not for children.", ["size", "care", "safety"]),
    ],
)
def test_only_sizes_and_care_may_be_reworded(said, topics):
    assert [reason.split()[2] for reason in dropped(f"{TEXT} {said}")] == topics


def test_a_run_on_table_gives_short_statements_that_keep_their_answers():
    facts = Facts(
        "Mug - 9 cm",
        "Buy Mug - 9 cm for Rs. 99 online. Specifications of Mug General Type Mug Mug Capacity 300 ml "
        "Material Ceramic Microwave Safe No Height 9 cm Width 8 cm Care Do Not Scrub",
        {"Mug Capacity": "300 ml"},
    )
    assert [kept.text for kept in facts.kept] == [
        "Mug Capacity 300 ml",
        "Microwave Safe No",
        "Width 8 cm",
        "Do Not Scrub",
    ]


def test_what_the_model_wears_is_appended_but_not_demanded():
    facts = Facts("Silk Dress", "Blue dress. Ana is wearing a size Small.")
    assert dropped("A silk dress in blue.", facts) == []
    assert with_kept("A silk dress in blue.", facts).endswith("\nAna is wearing a size Small.")


@pytest.mark.parametrize(
    "warning",
    [
        "WARNING: CHOKING HAZARD, THIS SET HAS SMALL PARTS AND IS NOT FOR CHILDREN UNDER THREE YEARS OF AGE.",
        "Before you buy, consult your doctor, and stop if " + "it stings, " * 30 + "or itches.",
    ],
)
def test_a_warning_is_kept_whole(warning):
    assert [kept.text for kept in Facts("Set", f"A fine set. {warning}").kept] == [warning]


ROWS = "Specifications of Lula Top General Details Pattern Solid Ideal For Baby Girl's Occasion Casual"


@pytest.mark.parametrize(
    ("before", "statement", "after"),
    [
        (
            f"{ROWS} Fabric Care ",
            "Gentle Machine Wash or hand wash in Lukewarm Water, Line dry in shade",
            " Type Top",
        ),
        (f"{ROWS} Fitted Sheet Width 0 cm ", "Age Group 9 - 12 month", ""),
        ("Skin (Red) Price: Rs. 329 ", "It fits screens from 14.1 inches to 15.6 inches.", ""),
        ("", "Weight : 1100 gms", " Features cotton, a combination that is ever bought to get a good stuff."),
        ("Colour: Blue Pattern: Printed ", "Suitable For: 1 seater table", " Material: Cotton"),
        ("A ring. ", "Size 6, Small.", ""),
        ("", "A loop roughly a yard wide.", " Waffle knit."),
    ],
)
def test_a_statement_is_kept_neither_cut_short_nor_with_its_surroundings(before, statement, after):
    assert [kept.text for kept in Facts("Top", before + statement + after).kept] == [statement]


def test_a_heading_that_ran_into_a_sentence_is_no_part_of_it():
    assert statements("Saree, has a zari border Blouse PieceThe model wears ours")[:2] == [
        "Saree, has a zari border",
        "Blouse Piece",
    ]


def test_part_of_a_number_keeps_no_size():
    rod = Facts("Rod", "5 cm")
    assert [with_kept(text, rod) for text in ("15 cm", "1.5 cm", "5 cm")] == [
        "15 cm\n5 cm",
        "1.5 cm\n5 cm",
        "5 cm",
    ]


def test_what_is_kept_is_whole_and_keeps_its_label():
    rows = (
        "Specifications of Volt Charger General Brand Volt Sales Package 1 Laptop Adapter Key Features Slim "
    )
    pin = Facts("Volt Charger", f"{rows}Pin Type 6.5mm x 4.4mm Model Id V2", {"Pin Type": "6.5mm x 4.4mm"})
    assert [notice.text for notice in pin.kept] == ["Pin Type 6.5mm x 4.4mm"]
    care = Facts("Shirt", "No bleach. Use only non chlorine bleach. Danger free.")
    assert [notice.text for notice in care.kept] == ["No bleach.", "Use only non chlorine bleach."]
