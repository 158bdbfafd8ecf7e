"""One product: its versions with their sales and scores, and a place to try another."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any

import streamlit as st
from markupsafe import Markup

from copylift.catalog.fields import IN_LISTINGS, LABELS
from copylift.catalog.products import Product
from copylift.catalog.text import tidy
from copylift.desk import models, products, work
from copylift.desk.products import Version
from copylift.desk.session import Desk
from copylift.errors import InputError
from copylift.store.models import Model
from copylift_dashboards.parts import actions, figures, marking, pictures, progress, spans, state, tables
from copylift_dashboards.parts.actions import Done, typed
from copylift_dashboards.parts.blocks import answer, checks, draw, head, quiet, section, tag, text
from copylift_dashboards.screens.review_cards import ORIGINS, STANDINGS, facts_line

Scores = Mapping[str, Any]
Traffic = Mapping[str | None, tuple[int, int]]
PER_VIEWS = 1000
LONGEST_TRIAL = 5000
LARGEST_IMAGE_MB = 25


def show(desk: Desk, product: Product) -> None:
    model = models.read_uplift_model(desk)
    versions = products.read_versions(desk, product.product_id, model)
    traffic = desk.recent(products.read_traffic, product.product_id)
    texts = [version for version in versions if version.field == "description"]
    with st.container(horizontal=True):
        pictures.own(product.product_id)
        with st.container():
            draw(head(product.title, tag(product.product_id)), quiet(facts_line(product)))
    top = st.container()
    if texts:
        section("Descriptions", _legend(model))
        scores = _scores(desk, model, product, texts)
        names = {version.copy_id: f"Text {number}" for number, version in enumerate(texts, 1)}
        with top:
            _compare(model, texts, names, scores)
        _descriptions(texts, names, scores, traffic)
    _in_listings(product, versions)
    _try_one(desk, model, product, texts)
    _add_to_listings(product)


def _scores(desk: Desk, model: Model | None, product: Product, texts: list[Version]) -> dict[str, Scores]:
    """Stored ones or, once somebody has asked, the worker's, which has the phrases too."""
    scores: dict[str, Scores] = {one.copy_id: one.scores for one in texts if one.scores}
    wordings = {one.text: one.copy_id for one in texts if one.text}
    if model is None or not wordings:
        return scores

    def ask(begin: bool) -> Any:
        return products.ask_scores(desk, model, product.product_id, texts, list(wordings), begin=begin)

    job = ask(begin=False)
    if progress.finished(job):
        return scores | {wordings[row["text"]]: row for row in job.result}
    if job is None or not job.pending:
        st.button(
            "Score all, and shade their phrases",
            on_click=ask,
            args=(True,),
            icon=":material/ink_highlighter:",
        )
    return scores


def _span(name: str, note: str, scores: Scores) -> spans.Span:
    ends = (scores["over_live_low"], scores["over_live_high"]) if scores["over_live"] is not None else None
    return spans.Span(name, note, scores["over_live"], ends, spans.tone_of(ends))


def _compare(
    model: Model | None, texts: list[Version], names: Mapping[str, str], scores: dict[str, Scores]
) -> None:
    rivals = [
        (one, _span(names[one.copy_id], shorten(one.text, 48, placeholder="…"), scores[one.copy_id]))
        for one in texts
        if not one.live and one.state in ("own", "approved", "waiting") and one.copy_id in scores
    ]
    rows = sorted((span for _, span in rivals if span.ends), key=lambda span: -(span.lift or 0))
    if not rows:
        if model is None:
            draw(answer("It is too early to say", "No model has learnt from your sales yet."))
        else:
            draw(
                answer(
                    "No text is compared with the live one yet", "Score them below, or try one of your own."
                )
            )
        return
    best = rows[0]
    if best.tone == "good":
        headline = f"{best.label} should sell {figures.share(best.lift)} more than the live one"
    else:
        headline = "No text is clearly better than the live one"
    more = f"The model puts {best.label} at {figures.between(best.ends)} against it. Only a test proves that."
    if model and not models.is_trusted(model.report):
        headline, more = "The scores cannot be trusted yet", "The Model page says why."
    draw(answer(headline, more, "good" if headline.startswith(best.label) else "plain"), spans.plot(rows))


def _tags(version: Version) -> list[Markup]:
    standing = [tag(*STANDINGS[version.state])] if version.state in STANDINGS and not version.live else []
    origin = [] if version.field == "artwork" else [tag(ORIGINS.get(version.origin, version.origin))]
    return [tag("live", "good")] * version.live + standing + origin


def _score_line(scores: Scores) -> str:
    a, b, uplift = (figures.digits(PER_VIEWS * scores[name]) for name in ("score_a", "score_b", "uplift"))
    return f"ScoreA {a} · ScoreB {b} · uplift {'+' * (scores['uplift'] > 0)}{uplift}"


def _legend(model: Model | None) -> str:
    if model is None:
        return ""
    earned = "revenue" if model.report["target"] == "revenue" else "sales"
    return (
        f"ScoreA is the {earned} that the model expects of {PER_VIEWS:,} views with the text, and ScoreB "
        "with an average text. Uplift is the difference. A phrase's figure is how much more it adds "
        "than the text's average phrase."
    )


def _descriptions(
    texts: list[Version], names: Mapping[str, str], scores: dict[str, Scores], traffic: Traffic
) -> None:
    rows = []
    for version in texts:
        own, (views, sales) = scores.get(version.copy_id, {}), traffic.get(version.copy_id, (0, 0))
        line = f"{views:,} views · {sales:,} sold" + (f" · {_score_line(own)}" if own else "")
        if own.get("over_live") is not None and not version.live:
            span = _span("", "", own)
            line += f" · {figures.change(span.lift)} against live ({figures.between(span.ends)})"
        with st.container(border=True):
            draw(
                head(names[version.copy_id], *_tags(version)),
                text(marking.shaded(own["phrases"]) if "phrases" in own else version.text or "(none)"),
                quiet(line),
                *([checks([("bad", f"The text {version.problem}.")])] if version.problem else []),
            )
        figures_of = {name: own.get(name) for name in products.SCORES}
        rows.append(
            {"copy_id": version.copy_id, "text": version.text, "views": views, "sales": sales} | figures_of
        )
    if None in traffic:
        draw(quiet(f"Views that do not say which text was shown: {traffic[None][0]:,}."))
    tables.download("versions", rows)


def _in_listings(product: Product, versions: list[Version]) -> None:
    for field in IN_LISTINGS:
        if not (own := [version for version in versions if version.field == field]):
            continue
        section(f"{LABELS[field].capitalize()}s")
        if field == "short_title":
            draw(*(head(version.text, *_tags(version)) for version in own))
            continue
        with st.container(horizontal=True):
            pictures.own(product.product_id, "The shop's")
            for version in own:
                standing = "live" if version.live else STANDINGS.get(version.state, ("", ""))[0]
                pictures.stored(version.text, standing, drawn=version.drawn)


def _try_one(desk: Desk, model: Model | None, product: Product, texts: list[Version]) -> None:
    section("Try a description of your own")
    field, here = f"trial {product.product_id}", state.here()

    def add(desk: Desk) -> Done:
        return _added(products.add_candidate(desk, product.product_id, "description", typed(field)))

    def ask() -> None:
        here[field] = tidy(typed(field))
        if model and here[field]:
            here[f"job {field}"] = products.ask_scores(
                desk, model, product.product_id, texts, [here[field]], begin=True
            )

    with st.form(f"form {field}", border=False):
        st.text_area("Your text", max_chars=LONGEST_TRIAL, key=field, label_visibility="collapsed")
        with st.container(horizontal=True):
            st.form_submit_button("Check and score it", on_click=ask, type="primary")
            actions.submit("Add as a candidate", add)
    if not (tried := here.get(field)):
        return
    findings = products.check_text(desk, product, tried)
    draw(
        checks(
            [("bad", f"The text {one.reason}.") for one in findings] or [("good", "It passes every check.")]
        )
    )
    if not (asked := here.get(f"job {field}")):
        draw(quiet("A score needs a model that has learnt from your sales."))
    elif progress.finished(job := work.follow(desk, asked.job_id)):
        (scores,) = job.result
        draw(text(marking.shaded(scores["phrases"])), quiet(_score_line(scores)))
        draw(spans.plot([_span("Your text", "against the live one", scores)]))


def _add_to_listings(product: Product) -> None:
    title, image = f"short title {product.product_id}", f"image {product.product_id}"

    def add_title(desk: Desk) -> Done:
        return _added(products.add_candidate(desk, product.product_id, "short_title", typed(title)))

    def add_image(desk: Desk) -> Done:
        if typed(image) is None:
            raise InputError("Choose an image first.")
        return _added(products.add_image(desk, product.product_id, typed(image).getvalue()))

    with st.container(horizontal=True):
        with actions.opening("Add a short title", "Add the title "), st.form("title", border=False):
            st.text_input("Short title, for listings", key=title)
            actions.submit("Add the title", add_title, type="primary")
        with actions.opening("Add an image", "Add the image "), st.form("image", border=False):
            st.file_uploader("Image, for listings", key=image, max_upload_size=LARGEST_IMAGE_MB)
            actions.submit("Add the image", add_image, type="primary")


def _added(problem: str | None) -> Done:
    return Done(f"Added, but held back: it {problem}." if problem else "Added as a candidate.")
