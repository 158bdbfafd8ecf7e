"""A larger model that writes the first training texts, from each product's brief."""

import re
import zlib
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from copylift.errors import NotReadyError
from copylift.nets.pretrained import fetch
from copylift.store.database import lock_key
from copylift.store.workspace import Workspace
from copylift.writing.brief import Brief
from copylift.writing.replies import (
    CUT_OFF,
    MOST_REPLY_TOKENS,
    REFUSED,
    TEMPERATURE,
    Reply,
    read_replies,
    store_reply,
    total_cost,
)

STYLES = (
    "Write two plain sentences. Begin with the product's name.",
    "Write three warm sentences that speak to the reader.",
    "Write one short sentence about its most distinctive facts.",
    "Write two sentences. Begin with a question.",
    "Write three or four sentences that cover every fact. Begin with a detail, not with the name.",
    "Write two lively, enthusiastic sentences.",
)
QUESTION = """Describe this product for an online shop, in the language of its name and facts.

Name: {name}
Facts:
{facts}

Use only these facts, in their own words where you can. Add no material, colour, size, feature, benefit, \
price or promise. {style} Reply with the description alone, without a heading or a list."""

_APOLOGY = re.compile(r"(?:I|I['’]m|Sorry|As an AI|Unfortunately)\b")
_WRAPPING = re.compile(r"(?s)^<think>.*?</think>\s*|^[^\n.]{0,60}:\s*\n|^(?:Product )?[Dd]escription: |\*\*")


def question_for(brief: Brief, turn: int) -> str:
    """Each of a product's first turns asks for another style."""
    style = STYLES[(zlib.crc32(brief.name.encode()) + turn) % len(STYLES)]
    facts = "\n".join(f"- {fact.sentence()}" for fact in brief.facts) or "- Only what the name says."
    return QUESTION.format(name=brief.name.removeprefix("the "), facts=facts, style=style)


def ask_teacher(workspace: Workspace, questions: Sequence[str]) -> dict[str, Reply]:
    """The reply to each question, but for those that the spending limit leaves unasked."""
    teacher, questions = workspace.settings.teacher_model or "", list(dict.fromkeys(questions))
    with workspace.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(lock_key("teacher")))):
            raise NotReadyError("Another run is asking the teacher. Try again when it has finished.")
        try:
            replies = read_replies(connection, teacher, questions)
            unasked = [question for question in questions if question not in replies]
            allowance = workspace.settings.teacher_spending_limit - total_cost(connection)
            for question, reply in _ask(workspace, unasked, allowance) if unasked else ():
                replies[question] = store_reply(connection, teacher, question, reply)
                workspace.progress("Asking the teacher", len(replies), len(questions))
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(lock_key("teacher"))))
    return {question: _tidied(reply) for question, reply in replies.items()}


def _ask(workspace: Workspace, questions: list[str], allowance: float) -> Iterator[tuple[str, Reply]]:
    settings = workspace.settings
    if settings.teacher_url:
        from copylift.writing.endpoint import Endpoint

        yield from Endpoint(settings).ask(questions, allowance)
    else:
        from copylift.nets.instruct import answer

        folder = fetch(
            settings.teacher_model or "", setting="COPYLIFT_TEACHER_MODEL (or set COPYLIFT_TEACHER_URL)"
        )
        answers = answer(folder, questions, MOST_REPLY_TOKENS, TEMPERATURE, settings.seed)
        for question, (text, finished) in zip(questions, answers, strict=True):
            yield question, Reply(text, None if finished else CUT_OFF)


def _tidied(reply: Reply) -> Reply:
    text = " ".join(_WRAPPING.sub("", reply.text.strip()).split())
    text = text[1:-1] if re.fullmatch(r'["“][^"“”]*["”]', text) else text
    is_refusal = not text or _APOLOGY.match(text)
    return reply._replace(text=text, problem=reply.problem or (REFUSED if is_refusal else None))
