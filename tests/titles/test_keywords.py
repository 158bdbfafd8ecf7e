from random import Random

import polars as pl
import pytest

from copylift.catalog.importing import load_catalog
from copylift.catalog.queue import Selection, read_queue
from copylift.catalog.review import Decision, decide
from copylift.checks.facts import Facts
from copylift.errors import InputError, NotReadyError
from copylift.nets.seq_training import Schedule
from copylift.nets.seq_vocabulary import Source
from copylift.nets.t5_quoting import Quoter, _completed, _render
from copylift.writing.keywords import training
from copylift.writing.keywords.drafts import draft_from_attributes, draft_from_file
from copylift.writing.keywords.file import write_file
from copylift.writing.keywords.sets import as_prose, keywords_in, keywords_of, parse
from copylift.writing.keywords.training import train_keywords
from copylift.writing.keywords.writer import KeywordWriter
from copylift.writing.metrics import back_bleu, bleu, rouge, unused
from copylift.writing.titles.training import train_titles
from copylift.writing.titles.writer import TitleWriter
from tests.titles.samples import keyword_pairs, save


@pytest.fixture(scope="module")
def trained(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keywords")
    rows = [(", ".join(keywords), f"{text} www.example.com 🔥") for keywords, text in keyword_pairs(200)]
    path = save([*rows, rows[0], ("silk", "A mug."), ("mug", "")], folder / "texts.csv", "keywords", "text")
    with server.workspace(folder / "home") as workspace, pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "schedule_for", lambda *_: Schedule(60, 0, batch=16))
        yield workspace, train_keywords(workspace, path, "cross-gru")


@pytest.mark.parametrize(
    ("typed", "keywords"),
    [
        ("slim fit,Cotton ;1,000 ml| cotton\n-", ("1,000 ml", "cotton", "slim fit")),
        ('["slim fit", "15\\" screen"]', ('15" screen', "slim fit")),
        ('15" screen, size 4,wool', ('15" screen', "size 4", "wool")),
        ("iPhone 15,128GB", ("128GB", "iPhone 15")),
        ("size 10,100% cotton", ("100% cotton", "size 10")),
        ("Nike Air Max 跑步鞋", ("Nike Air Max", "跑步鞋")),
        ("牛仔布 白色", ("牛仔布", "白色")),
        ("牛仔布、白色", ("牛仔布", "白色")),
    ],
)
def test_keywords_are_read_as_people_type_them(typed, keywords):
    assert parse(typed) == keywords


def test_a_text_and_a_product_give_keywords():
    facts = Facts(
        "Harbor Men Checked Shirt",
        "Blue checked shirt, has long sleevesCurved hem. No pockets. Also available in silk.",
        {"brand": "Harbor", "gender": "Men", "material": "Linen", "price": "20"},
    )
    prose = as_prose(facts.description)
    assert prose == "Blue checked shirt, has long sleeves. Curved hem."
    assert keywords_in(prose) == ("blue checked shirt", "curved hem", "long sleeves")
    assert set(keywords_of(facts)) == {*keywords_in(prose), "Harbor", "men", "linen"}
    assert all("long sleeves" in keywords_in(prose, Random(seed)) for seed in range(9))


def test_metrics_keep_chinese_and_whole_words():
    assert rouge(["红色跑鞋"], ["红色皮鞋"])["rougeL_f1"] == 0.75
    assert bleu(["红色跑鞋"], ["红色皮鞋"], 2) == pytest.approx((3 / 4 * 1 / 3) ** 0.5)
    assert back_bleu(["a red hat", "blue wool socks"], ["a red hat", "blue wool socks"]) == pytest.approx(1)
    assert back_bleu(["a red hat", "a red hat"], ["a red hat", "blue wool socks"]) == pytest.approx(0.5)
    assert unused(["men", "Sleeve", "白色"], "For women: long sleeves, 纯白色") == ["men"]


def test_a_file_gets_one_text_whatever_the_order_and_bad_rows_are_reported(trained, tmp_path):
    workspace, model = trained
    assert (model.report["sources"], model.report["rejected"]) == ({"file": 200}, 2)
    many = ",".join(f"w{number}" for number in range(21))
    cells = ["Zorblax, kettle, red, glass lid", "glass lid; red; kettle; Zorblax", "", many]
    path = save(zip(cells, "abcd", strict=True), tmp_path / "in.csv", "keywords", "sku")
    report = write_file(workspace, path, tmp_path / "out.csv")
    rows = pl.read_csv(tmp_path / "out.csv")
    assert rows["text"].to_list() == ["This red kettle by Zorblax has a glass lid."] * 2 + [None, None]
    assert (report.keywords_used, report.first_problem) == (1, "row 4: there are no keywords")
    assert "the limit is 20" in rows["problem"][3]


def test_catalog_drafts_are_checked_candidates_and_edits_are_learnt(trained, tmp_path, monkeypatch):
    workspace = trained[0]
    product = {
        "product_id": ["a"],
        "title": "Vika Kettle",
        "description": "It has a glass lid.",
        "colour": "Red",
    }
    load_catalog(workspace, pl.DataFrame(product), "test")
    assert draft_from_attributes(workspace).available == 1
    rows = [("a", "Vika, kettle, green"), ("a", "steel lid"), ("zz", "red")]
    report = draft_from_file(workspace, save(rows, tmp_path / "in.csv", "sku", "keywords"))
    assert (report.available, report.held_for) == (0, {"colour": 1})
    assert report.first_rejected == "row 4: the product is not in the catalog"
    with workspace.engine.begin() as connection:
        (item,) = read_queue(connection, Selection("waiting")).items
        assert item.text == "This red kettle by Vika has a glass lid."
        decide(connection, [Decision(item.copy_id, "edit", text="A glass lid tops this red kettle.")], "ana")
    monkeypatch.setattr(training, "schedule_for", lambda *_: Schedule(1, 0))
    monkeypatch.setattr(training, "MOST_SCORED", 1)
    assert train_keywords(workspace, name="cross-gru").report["sources"] == {"file": 200, "edit": 1}


def test_t5_quotes_what_it_cannot_spell(tiny_t5):
    quoter = Quoter(tiny_t5)
    for source, text in [
        (Source("Acme™ ½ cup <3> 红色 steel kettle"), "Acme™ ½ <3> 红色 kettle"),
        (Source(keywords=("µ-fibre", "红色", "C++", "lid")), "Lid with µ-fibre and 红色, C++."),
    ]:
        example, quoted = quoter.example(source, text), quoter.prompt(source)[1]
        assert example.prompt.isascii()
        assert example.target.isascii()
        assert _render(example.target, quoted, is_prose=bool(source.keywords)) == text
    assert quoter.example(Source("steel kettle"), "½ kettle") is None


def test_t5_goes_on_until_it_has_used_the_keywords():
    class Decoder:
        def go_on(self, prompts, beginnings):
            return [
                f"{text} with <2>. More." if text.endswith("<1>") else f"{text} and <0>."
                for text in beginnings
            ]

    prompts = [("", ["kettle", "lid", "knob", "red"]), ("", ["mug"])]
    found = [["A thing.", "A <0>."], ["A <0>."]]
    assert _completed(Decoder(), prompts, found) == ["A <0>. <1> with <2>. <3>.", "A <0>."]


def test_t5_learns_what_it_can_spell_and_cross_gru_is_the_default(server, tiny_t5, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "schedule_for", lambda *_: Schedule(1, 0))
    english = save([("A steel kettle with a glass lid.",)], tmp_path / "en.csv", "text")
    chinese = save([("白色,外套", "白色的外套。")], tmp_path / "zh.csv", "keywords", "text")
    with server.workspace(tmp_path / "home", writer_model=str(tiny_t5)) as workspace:
        with pytest.raises(NotReadyError, match="keywords train"):
            KeywordWriter(workspace)
        assert train_keywords(workspace, english, "t5").report["model"] == "t5"
        assert "<" not in KeywordWriter(workspace).write_one("½ cup, 红色").text
        with pytest.raises(InputError, match="cannot spell"):
            train_keywords(workspace, chinese, "t5")
        assert train_keywords(workspace, chinese).report["model"] == "cross-gru"
        assert KeywordWriter(workspace).name == "cross-gru"

        train_titles(
            workspace, save([("a steel kettle", "kettle")], tmp_path / "t.csv", "title", "short_title"), "t5"
        )
        assert len(TitleWriter(workspace, "t5").write([Source("a kettle"), Source("")])) == 2
