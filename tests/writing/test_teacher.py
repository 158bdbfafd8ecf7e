import dataclasses
import json
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest
import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from copylift.catalog.importing import load_catalog
from copylift.catalog.products import read_products
from copylift.errors import NotReadyError, UnavailableError
from copylift.settings import Settings
from copylift.writing import endpoint, teacher
from copylift.writing.lessons import read_lessons
from copylift.writing.replies import CUT_OFF, REFUSED
from copylift.writing.teacher import ask_teacher
from copylift.writing.training import train_first_writer
from copylift.writing.writer import Writer

QUESTIONS = [f"Question {number}" for number in range(12)]


def completion(text, finish_reason="stop", refusal=None):
    choice = {
        "message": {"role": "assistant", "content": text, "refusal": refusal},
        "finish_reason": finish_reason,
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 100}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        self.server.asked.append(question)
        self.server.keys.add(self.headers["Authorization"])
        status, body = self.server.answer(question)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.keys, server.answer = [], set(), lambda _: completion("A text.")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def taught(workspace, port=None, **settings):
    url = port and f"http://127.0.0.1:{port}/v1"
    defaults = {"teacher_model": "big", "teacher_url": url, "teacher_requests_a_minute": 1e6}
    return dataclasses.replace(workspace, settings=Settings(**dict(workspace.settings) | defaults | settings))


def test_429s_are_waited_out_and_bad_replies_marked(workspace, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant for another host")
    answers = {
        "busy": completion('Here is the description:\n"A **red** boot."'),
        "refused": completion(None, refusal="No."),
        "apology": completion("I'm sorry, but I cannot help."),
        "filtered": (400, {"error": {"code": "content_filter"}}),
        "long": completion("A red", "length"),
    }
    mock.answer = lambda question: (429, {}) if mock.asked.count(question) < 3 else answers[question]
    replies = ask_teacher(taught(workspace, mock.server_port), list(answers))
    assert [replies[question].problem for question in answers] == [None, REFUSED, REFUSED, REFUSED, CUT_OFF]
    assert replies["busy"].text == "A red boot."
    assert mock.keys == {"Bearer none"}


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [((401, {}), "TEACHER_KEY"), ((429, {}), "429"), ((404, {}), "TEACHER_MODEL"), ((200, {}), "/v1")],
)
def test_a_failed_run_keeps_its_replies_and_the_next_asks_only_for_the_rest(workspace, mock, failure, remedy):
    workspace = taught(workspace, mock.server_port, teacher_concurrency=1)
    mock.answer = lambda question: completion("A text.") if question in QUESTIONS[:5] else failure
    with pytest.raises(UnavailableError, match=remedy):
        ask_teacher(workspace, QUESTIONS)
    assert set(mock.asked) == set(QUESTIONS[:6])

    mock.asked, mock.answer = [], lambda _: completion("Another.")
    assert len(ask_teacher(workspace, QUESTIONS)) == len(QUESTIONS)
    assert mock.asked == QUESTIONS[5:]


def test_the_spending_limit_holds_across_runs_and_concurrent_requests(workspace, mock):
    prices = {"teacher_input_price": 0, "teacher_output_price": 10_000}  # 1 a reply, and at most 2
    for limit, affordable in [(1, 0), (6, 5), (6, 5), (9, 8)]:
        replies = ask_teacher(
            taught(workspace, mock.server_port, teacher_spending_limit=limit, **prices), QUESTIONS
        )
        assert len(mock.asked) == len(replies) == affordable


def test_requests_overlap_and_keep_to_the_rate(workspace, mock):
    together = threading.Barrier(4, timeout=100)
    mock.answer = lambda _: completion(str(together.wait()))
    settings = taught(
        workspace, mock.server_port, teacher_concurrency=4, teacher_requests_a_minute=1200
    ).settings
    start = time.monotonic()
    assert len(list(endpoint.Endpoint(settings).ask(QUESTIONS, 1))) == 12
    assert time.monotonic() - start >= 11 * 60 / 1200


def test_a_writer_learns_a_teachers_true_texts_even_from_titles_alone(workspace, mock, tiny_t5):
    titles = [f"Harbor Canvas Tote {number}" for number in range(100, 140)]
    load_catalog(workspace, pl.DataFrame({"product_id": titles, "title": titles, "description": ""}), "test")
    workspace = taught(workspace, mock.server_port, writer_model=str(tiny_t5), writer_examples=960)

    def answer(question):
        name = re.search("Name: (.*)", question)[1]
        return completion(
            f"The {name} has a silk lining." if "question" in question else f"You will love the {name}."
        )

    mock.answer = answer
    model = train_first_writer(workspace)
    assert model.report["removed"] == {"material": 40}
    assert {lesson.target for lesson in read_lessons(model.path(workspace))} == {"You will love <0>."}
    with workspace.engine.connect() as connection:
        drafts = Writer(workspace).draft(read_products(connection, limit=1), 1)
    assert drafts.select("text", "available").rows() == [("You will love the Harbor Canvas Tote 100.", True)]

    mock.answer = lambda _: completion("It is waterproof and made of silk.")
    with pytest.raises(NotReadyError, match="stronger model"):
        train_first_writer(taught(workspace, mock.server_port, teacher_model="liar", writer_examples=20))


@pytest.fixture(scope="module")
def instruct_model(tiny_t5, tmp_path_factory):
    """Random weights: it babbles until it is cut off."""
    folder = tmp_path_factory.mktemp("instruct")
    tokenizer = AutoTokenizer.from_pretrained(tiny_t5)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), eos_token_id=1, **sizes)).save_pretrained(folder)
    return str(folder)


def test_a_local_model_is_a_teacher(workspace, instruct_model, monkeypatch):
    monkeypatch.setattr(teacher, "MOST_REPLY_TOKENS", 5)
    replies = ask_teacher(taught(workspace, teacher_model=instruct_model), QUESTIONS[:3])
    assert [(bool(reply.text), reply.problem, reply.cost) for reply in replies.values()] == [
        (True, CUT_OFF, 0)
    ] * 3


@pytest.mark.slow
def test_a_real_server_is_a_teacher(workspace, instruct_model, monkeypatch):
    monkeypatch.setattr(endpoint, "MOST_REPLY_TOKENS", 5)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Uvicorn running" in line for line in server.stderr)
            replies = ask_teacher(taught(workspace, port, teacher_model=instruct_model), QUESTIONS[:3])
        finally:
            server.kill()
    assert [(bool(reply.text), reply.problem, reply.cost > 0) for reply in replies.values()] == [
        (True, CUT_OFF, True)
    ] * 3


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 210},
    ],
)
def test_the_spending_limit_holds_however_an_endpoint_counts(workspace, mock, usage):
    mock.answer = lambda _: (200, completion("A text.")[1] | {"usage": usage})
    prices = {"teacher_input_price": 0, "teacher_output_price": 10_000, "teacher_spending_limit": 6}
    assert len(ask_teacher(taught(workspace, mock.server_port, **prices), QUESTIONS)) == 3


def test_an_empty_or_garbled_reply_stops_nothing(workspace, mock):
    answers = {
        "no choice": (200, {"choices": []}),
        "no message": (200, {"choices": [{"finish_reason": "content_filter"}]}),
        "garbled": completion("A\0 boot \ud83d."),
    }
    mock.answer = answers.get
    first, again = (ask_teacher(taught(workspace, mock.server_port), list(answers)) for _ in range(2))
    assert [first[question].problem for question in answers] == [REFUSED, REFUSED, None]
    assert first == again


def test_a_pasted_key_is_trimmed_and_no_error_repeats_it(workspace, mock):
    mock.answer = lambda _: (400, {"error": {"message": "The key made-up-key is not valid"}})
    with pytest.raises(UnavailableError, match=r"The key \*\*\* is not valid"):
        ask_teacher(taught(workspace, mock.server_port, teacher_key="made-up-key\n"), QUESTIONS[:1])
    assert mock.keys == {"Bearer made-up-key"}
