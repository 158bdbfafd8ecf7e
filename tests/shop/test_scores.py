import polars as pl
import pytest

from copylift.uplift.scoring import IN_FILES, Scorer
from copylift_services.management.scores import ScoreRequest, Wording, explain_text, score_texts
from tests.uplift.test_training import counts, trained


def test_the_routes_give_the_librarys_scores(workspace, tmp_path):
    """Called directly, since a management process would take seconds to load torch again."""
    model = trained(workspace, tmp_path, counts({"sturdy": 1.5, "plain": 1.0}, products=8))
    texts = [{"text": f"A {word} vase.", "title": "vase", "price": 9.5} for word in ("sturdy", "plain")]
    answer = score_texts(workspace, ScoreRequest(texts=texts))
    expected = Scorer(workspace).score(pl.DataFrame(texts)).select(IN_FILES).to_dicts()
    assert answer.scores == [pytest.approx(row) for row in expected]
    assert answer.scores[0]["uplift"] > answer.scores[1]["uplift"]
    assert (answer.model, answer.observational) == (model.model_id, False)
    assert score_texts(workspace, ScoreRequest(texts=[])).scores == []
    phrases = explain_text(workspace, Wording(text="A sturdy vase. It is blue.", title="vase")).phrases
    assert "sturdy" in max(phrases, key=lambda phrase: phrase.uplift).phrase
