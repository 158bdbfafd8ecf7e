"""The first writer's training texts: a teacher's or, without one, texts composed from the briefs."""

from itertools import cycle, islice
from typing import Any

from copylift.errors import NotReadyError
from copylift.store.workspace import Workspace
from copylift.writing.lessons import Lesson, Syllabus
from copylift.writing.teacher import STYLES, ask_teacher, question_for

FEWEST_TAUGHT = 20
NO_FACTS = (
    "No product has facts beyond its title. Add descriptions or attributes such as material and colour, or "
    "let a teacher write from the titles: set COPYLIFT_TEACHER_MODEL."
)


def composed_lessons(syllabus: Syllabus, count: int) -> list[Lesson]:
    described = [key for key, brief in syllabus.briefs.items() if brief.facts]
    if not described:
        raise NotReadyError(NO_FACTS)
    if not (lessons := list(filter(None, map(syllabus.composed, islice(cycle(described), count))))):
        raise NotReadyError(
            f"No training text passes the checks ({_reasons(syllabus)}). Loosen the shop's rules for copy."
        )
    return lessons


def taught_lessons(workspace: Workspace, syllabus: Syllabus) -> tuple[list[Lesson], dict[str, Any]]:
    """The fit ones among the teacher's texts, and a record of the asking."""
    turns = ((key, turn) for turn in range(len(STYLES)) for key in syllabus.briefs)
    asked = [
        (key, question_for(syllabus.briefs[key], turn))
        for key, turn in islice(turns, workspace.settings.writer_examples)
    ]
    replies = ask_teacher(workspace, [question for _, question in asked])
    answered = [(key, replies[question]) for key, question in asked if question in replies]
    syllabus.removed.update(reply.problem for _, reply in answered if reply.problem)
    written = (syllabus.written(key, "teacher", reply.text) for key, reply in answered if not reply.problem)
    lessons, unasked = list(filter(None, written)), len(asked) - len(answered)
    if len(lessons) < min(FEWEST_TAUGHT, len(asked) / 4) or not lessons:
        raise NotReadyError(
            f"The teacher's spending limit leaves only {len(lessons):,} fit texts. Raise "
            "COPYLIFT_TEACHER_SPENDING_LIMIT; its replies so far are kept."
            if unasked
            else f"Only {len(lessons):,} of the teacher's {len(answered):,} texts are fit to learn from "
            f"({_reasons(syllabus)}). Name a stronger model in COPYLIFT_TEACHER_MODEL."
        )
    cost = sum(reply.cost for reply in replies.values())
    return lessons, {"teacher_replies": len(answered), "teacher_unasked": unasked, "teacher_cost": cost}


def _reasons(syllabus: Syllabus) -> str:
    return ", ".join(f"{kind}: {count:,}" for kind, count in syllabus.removed.most_common(3))
