from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
import sqlalchemy as sa

from copylift.catalog.approval import approved_versions, count_waiting, set_automatic_approval
from copylift.catalog.checking import hold_facts_and_rules
from copylift.catalog.copy import read_copy
from copylift.catalog.feedback import read_feedback
from copylift.catalog.queue import Selection, read_decisions, read_queue
from copylift.catalog.rates import read_rates
from copylift.catalog.review import Decision, decide, decide_all
from copylift.catalog.rules import RuleChange, change_rules
from copylift.errors import InputError
from tests.review.conftest import FALSE, FIRST, OWN, SECOND


def test_candidates_are_checked_found_by_sku_and_stored_once(desk):
    desk.offer(f"<p>{FIRST}</p>", FALSE, FIRST + " Enjoy!", OWN, " ", products=["sp0", "nobody"])
    report = desk.report
    assert (report.added, report.known, report.rejected, report.waiting) == (3, 1, 6, 1)
    assert report.held_for == {"number": 1, "near-copy": 1}
    assert desk.states() == {FIRST: "waiting", FALSE: "held", FIRST + " Enjoy!": "held"}
    assert pl.read_csv(report.rejects_file)["reason"][0] == "no text"
    (held,) = desk.items(containing="SILK")
    assert [FALSE[finding.start : finding.end] for finding in held.findings] == ["pure", "silk"]

    desk.offer("Enjoy! " + FIRST, FIRST)
    assert (desk.report.added, desk.report.known, desk.states()[FIRST]) == (1, 1, "waiting")
    assert desk.states()["Enjoy! " + FIRST] == "held"


def test_decisions_are_kept_and_rated_apart_from_the_checks(desk):
    first, second, false, other, *_ = desk.offer(FIRST, SECOND, FALSE, products=["p0", "p1"])
    assert desk.decide(false, "approve").result == "refused"
    assert desk.decide(first, "approve").result == "approved"
    assert desk.decide(first, "reject", by="ben", note="dull").result == "rejected"
    assert desk.decide(second, "approve").result == "approved"
    assert desk.do(count_waiting, [first, second, false, other]) == 1
    assert desk.do(decide_all, Selection(None), "approve", "cleo") == 2

    history = [(past.decision, past.reviewer, past.note) for past in desk.do(read_decisions, first)]
    assert history == [("approved", "ana", None), ("rejected", "ben", "dull")]
    rates = desk.do(read_rates)
    assert (rates.rate_by_checks, rates.rate_by_people, rates.approved_unread) == (4 / 6, 1 / 2, {"bulk": 2})
    assert rates.states == {"waiting": 0, "approved": 3, "rejected": 1, "edited": 0, "held": 2}
    with pytest.raises(InputError, match="who made it"):
        desk.decide(first, "approve", by=" ")


def test_an_edit_is_checked_takes_its_originals_place_and_teaches(desk):
    (first,) = desk.offer(FIRST, copy_set="agency")
    assert desk.decide(first, "edit", text=OWN).result == "refused"
    untrue = desk.decide(first, "edit", text=FALSE)
    assert (untrue.result, desk.do(read_copy, "agency").height) == ("held", 0)
    mended = desk.decide(untrue.edit_id, "edit", text=SECOND)
    assert desk.states() == {FIRST: "edited", FALSE: "edited", SECOND: "approved"}
    assert desk.do(approved_versions, [first]).rows() == [("p0", mended.edit_id, SECOND)]
    assert desk.do(read_copy, "agency")["text"].to_list() == [SECOND]
    assert desk.do(read_feedback)["text", "better_text"].rows() == [(FIRST, SECOND), (FALSE, SECOND)]

    desk.decide(mended.edit_id, "edit", text=FIRST)
    assert desk.do(approved_versions, [first])["text"].to_list() == [FIRST]


def test_two_people_do_not_overwrite_each_other(desk):
    first, second = desk.offer(FIRST, SECOND)
    wordings = [f"A {word} red linen tee." for word in ("fine", "smart", "lovely", "neat")]
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda text: desk.decide(first, "edit", text=text, seen=0), wordings))
    assert sorted(outcome.result for outcome in outcomes) == ["conflict"] * 3 + ["edited"]
    assert len(set(wordings) & set(desk.states())) == 1

    desk.decide(second, "reject", by="ben")
    late = desk.decide(second, "approve", seen=0)
    assert (late.result, late.reason[:15]) == ("conflict", "ben rejected it")
    assert desk.decide(second, "approve", seen=desk.items("rejected")[0].seen).result == "approved"


def test_automatic_approval_is_a_choice_that_a_person_can_overrule(desk):
    first, _ = desk.offer(FIRST, FALSE)
    assert desk.do(set_automatic_approval, True, "owner") == 1
    assert desk.decide(first, "reject", seen=0).result == "rejected"
    desk.offer(FIRST, SECOND)
    assert desk.states() == {FIRST: "rejected", FALSE: "held", SECOND: "approved"}
    assert [(item.decided_by, item.method) for item in desk.items("approved")] == [("owner", "automatic")]
    desk.do(set_automatic_approval, False, "owner")
    desk.offer(FIRST, products=["p1"])
    assert desk.report.waiting == 1


def test_new_rules_and_new_facts_reach_stored_texts(desk):
    first, _, _ = desk.offer(FIRST, SECOND, FALSE)
    desk.decide(first, "approve")
    assert desk.do(change_rules, RuleChange(ban=["Sleeve"]), "ana")[1].withdrawn == 1
    assert desk.states()[FIRST] == "held"
    assert desk.do(change_rules, RuleChange(drop=["sleeve"], prove=["pure silk"]), "ana")[1].reinstated == 2
    assert desk.states() == {FIRST: "approved", SECOND: "waiting", FALSE: "waiting"}

    assert desk.stock(1, f"{OWN} Keep away from fire.").withdrawn == 3
    desk.offer(FIRST, complete=True)
    assert desk.states()[f"{FIRST}\nKeep away from fire."] == "waiting"


def test_paging_skips_nothing_while_texts_are_decided(desk):
    offered = desk.offer(FIRST, SECOND, products=["p0", "p1", "p2"])
    seen, page = [], None
    while page is None or page.after:
        page = desk.do(read_queue, after=page and page.after, limit=3 if page else 1)
        seen += [item.copy_id for item in page.items]
        desk.decide(seen[-1], "approve")
    assert sorted(seen) == sorted(offered)


def test_a_new_copy_set_follows_the_reviews_of_known_texts(desk):
    rejected, _, edited, _ = desk.offer(FIRST, SECOND, products=["p0", "p1"])
    desk.decide(rejected, "reject")
    desk.decide(edited, "edit", text="A fine red tee.")
    desk.offer(FIRST, SECOND, products=["p0", "p1"], copy_set="agency")
    assert [item.text for item in desk.items(copy_set="agency")] == [SECOND, "A fine red tee."]


def test_edits_and_new_rules_wait_for_an_import_but_a_rejection_does_not(desk):
    first, second = desk.offer(FIRST, SECOND)

    def impatiently(connection, function, argument):
        connection.exec_driver_sql("SET LOCAL lock_timeout = 50")
        return function(connection, argument, "ana")

    with desk.workspace.engine.begin() as importing:
        hold_facts_and_rules(importing)
        assert desk.do(impatiently, decide, [Decision(first, "reject")])[0].result == "rejected"
        for work in [
            (decide, [Decision(second, "edit", "A fine red tee.")]),
            (change_rules, RuleChange(["tee"])),
        ]:
            with pytest.raises(sa.exc.OperationalError, match="lock timeout"):
                desk.do(impatiently, *work)
