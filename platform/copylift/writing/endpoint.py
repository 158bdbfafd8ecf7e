"""Asking an OpenAI-compatible endpoint: several questions at once, within a rate and a spending limit."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai
from openai.types import CompletionUsage

from copylift.errors import UnavailableError
from copylift.settings import Settings
from copylift.writing.replies import CUT_OFF, MOST_REPLY_TOKENS, REFUSED, TEMPERATURE, Reply

RETRIES = 6
"""The client waits as `Retry-After` says, or else twice as long each time."""
TIMEOUT_SECONDS = 120
CHAT_TOKENS = 64
"""At most, around a question."""


@dataclass(frozen=True)
class Endpoint:
    settings: Settings

    def ask(self, questions: Sequence[str], allowance: float) -> Iterator[tuple[str, Reply]]:
        """Questions and their replies, as they come. It stops before `allowance` could be passed."""
        unasked, failure, due = deque(questions), None, time.monotonic()
        open_questions: dict[Future[Reply], str] = {}
        most_open = self.settings.teacher_concurrency
        with self._client() as client, ThreadPoolExecutor(most_open) as threads:
            while True:
                at_risk = sum(
                    map(self._most_cost, [*open_questions.values(), *([unasked[0]] if unasked else [])])
                )
                may_ask = unasked and not failure and len(open_questions) < most_open and at_risk <= allowance
                if may_ask and time.monotonic() >= due:
                    due = time.monotonic() + 60 / self.settings.teacher_requests_a_minute
                    question = unasked.popleft()
                    open_questions[threads.submit(self._reply, client, question)] = question
                    continue
                pause = max(0.0, due - time.monotonic()) if may_ask else None
                if not open_questions:
                    if pause is None:
                        break
                    time.sleep(pause)
                for done in wait(open_questions, pause, FIRST_COMPLETED).done:
                    question = open_questions.pop(done)
                    try:
                        reply = done.result()
                    except UnavailableError as error:  # the open questions are paid for: hear them out
                        failure = error
                    else:
                        allowance -= reply.cost
                        yield question, reply
        if failure:
            raise failure

    @property
    def _key(self) -> str:
        key = self.settings.teacher_key
        return key.get_secret_value().strip() if key else ""

    def _client(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=str(self.settings.teacher_url),
            # Never left to the client, which would send OPENAI_API_KEY to whatever host is named.
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=TIMEOUT_SECONDS,
        )

    def _reply(self, client: openai.OpenAI, question: str) -> Reply:
        host = urlsplit(str(self.settings.teacher_url)).hostname or ""
        # OpenAI's newer models refuse the two options that other servers expect.
        options: dict[str, Any] = (
            {"max_completion_tokens": MOST_REPLY_TOKENS}
            if host.endswith((".openai.com", ".azure.com"))
            else {"max_tokens": MOST_REPLY_TOKENS, "temperature": TEMPERATURE}
        )
        try:
            completion = client.chat.completions.create(
                model=self.settings.teacher_model or "",
                messages=[{"role": "user", "content": question}],
                **options,
            )
            cost = self._charged(completion.usage) or self._most_cost(question)
            if len(completion.choices) == 0 or completion.choices[0].finish_reason == "content_filter":
                return Reply("", REFUSED, cost)
            choice = completion.choices[0]
            text, refusal = choice.message.content or "", choice.message.refusal
        except openai.APIError as error:
            if error.code in ("content_filter", "content_policy_violation"):
                return Reply("", REFUSED)
            raise UnavailableError(
                f"The teacher at {host} {_explained(error, self._key)} Its replies so far are kept."
            ) from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise UnavailableError(
                f"{host} did not answer as a chat endpoint does. Does COPYLIFT_TEACHER_URL end in /v1?"
            ) from None
        if refusal:
            return Reply(text, REFUSED, cost)
        return Reply(text, CUT_OFF if choice.finish_reason == "length" else None, cost)

    def _charged(self, usage: CompletionUsage | None) -> float | None:
        """Some endpoints count nothing, and some count a model's thinking only in the total."""
        if not (usage and usage.prompt_tokens):
            return None
        written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens)
        return self._cost(usage.prompt_tokens, written)

    def _cost(self, read: int, written: int) -> float:
        settings = self.settings
        return (read * settings.teacher_input_price + written * settings.teacher_output_price) / 1e6

    def _most_cost(self, question: str) -> float:
        """No token is shorter than a byte."""
        return self._cost(len(question.encode()) + CHAT_TOKENS, MOST_REPLY_TOKENS)


def _explained(error: openai.APIError, key: str) -> str:
    match error:
        case openai.AuthenticationError() | openai.PermissionDeniedError():
            return "refused the key. Check COPYLIFT_TEACHER_KEY."
        case openai.RateLimitError():
            return "goes on answering 429. Check its quota, or lower COPYLIFT_TEACHER_REQUESTS_A_MINUTE."
        case openai.APIStatusError():
            message = error.message.replace(key, "***") if key else error.message
            return (
                f"answered {error.status_code} ({' '.join(message.split())[:200]}). Check "
                "COPYLIFT_TEACHER_URL and COPYLIFT_TEACHER_MODEL."
            )
        case _:
            return "cannot be reached. Check COPYLIFT_TEACHER_URL and the network."
