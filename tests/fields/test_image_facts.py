from shutil import which

import pytest
from PIL import Image, ImageDraw

from copylift.catalog.image_facts import decide_facts, read_facts
from copylift.catalog.image_reading import cleaned, read_images
from copylift.catalog.products import read_products
from copylift.errors import InputError, UnavailableError
from copylift.files.image_text import Line, Tesseract, Word, lines_of
from copylift.writing.briefing import make_brief

needs_tesseract = pytest.mark.skipif(not which("tesseract"), reason="no tesseract on the PATH")
CLAIM = "This shirt has a chest pocket."


def photograph(path, *lines):
    image = Image.radial_gradient("L").resize((480, 300)).convert("RGB")
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text((70, 110 + 50 * number), line, "yellow", font_size=30)
    image.save(path, quality=85)
    return str(path)


@needs_tesseract
def test_nothing_relies_on_what_an_image_says_until_it_is_confirmed(shop, tmp_path):
    labelled = photograph(tmp_path / "a.jpg", "Has a chest pocket", "www.harbor.com")
    (tmp_path / "broken.jpg").write_bytes(b"no image")
    shop.stock(image=[labelled, f"{tmp_path / 'broken.jpg'}|{photograph(tmp_path / 'b.jpg')}"])
    report = read_images(shop.workspace)
    assert (report.images, report.with_text, report.facts, report.unreadable) == (2, 1, 1, 1)
    assert "broken.jpg" in report.problems[0]
    (fact,) = shop.do(read_facts)
    assert (fact.product_id, fact.text, fact.source) == ("red", "Has a chest pocket", labelled)

    def standing():
        brief = make_brief(shop.do(read_products, ["red"])[0].facts())
        return shop.states("description")[CLAIM], any("pocket" in one.words for one in brief.facts)

    shop.add("description", CLAIM)
    assert standing() == ("held", False)
    shop.do(decide_facts, [fact.fact_id], "confirmed", "ana")
    assert standing() == ("waiting", True)
    shop.ship("t", "description", CLAIM)
    assert shop.do(decide_facts, [fact.fact_id], "confirmed", "ana", "Machine wash cold").withdrawn == 1
    assert (standing(), shop.shown("description")[0] != CLAIM) == (("held", False), True)
    assert shop.add("description", "This shirt has long sleeves.")["available"][
        0
    ]  # it need not keep the care

    assert read_images(shop.workspace).read_before == 2
    assert read_images(shop.workspace, ["red"], again=True).facts == 0
    with pytest.raises(InputError, match="no fact 99"):
        shop.do(decide_facts, [99], "rejected", "ana")


@pytest.mark.parametrize("text", ["Not waterproof", "No added sugar", "Ages 3 - 6", "-20°C rated"])
def test_a_denial_or_a_sign_is_not_lost(text):
    words = [
        Word(word, 0.5 if word[0] == "N" else 0.95, 22 * place, 0, 22 * place + 18, 20)
        for place, word in enumerate(text.split())
    ]
    assert cleaned(lines_of(words)) == [Line(text, 0.5 if text[0] == "N" else 0.95)]


def test_links_emoji_and_repeats_go():
    read = ["Pure wool \N{SHEEP}", "https://a.example/b", "PURE WOOL", "-", "Ask help@a.example now", "纯 棉"]
    assert [line.text for line in cleaned(Line(text, 1) for text in read)] == ["Pure wool", "Ask now", "纯棉"]


@needs_tesseract
def test_a_missing_program_or_language_is_named(monkeypatch):
    with pytest.raises(UnavailableError, match="no language 'elvish'"):
        Tesseract("eng+elvish")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UnavailableError, match="apt-get install tesseract-ocr"):
        Tesseract()
