"""Finding the final JSON in a reply."""

import json
import random

import pytest

from railgraph.core.contracts import MismatchError
from railgraph.models.extract import final_json

ANSWER = '{"a": 1}'


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{ANSWER}\n```",
        f"```json{ANSWER}```",
        f"```JSON\r\n{ANSWER}",
        f"Here it is: {ANSWER}. See [1] and {{the rest}}.",
        f'Not {{"a": 0}} but:\n```json\n{ANSWER}\n```\nAnything else?',
        f'<think>```json\n{{"a": 0}}\n```</think>{ANSWER}',
        f'<think>{{"a": "unfinished</think>\n```json\n{ANSWER}\n```',
        f'Well. <thinking>{{"a": 0}}</thinking> {ANSWER}',
        f'the template opened the tag {{"a": 0}}</think>{ANSWER}',
        f"{ANSWER}\nOnce more: {ANSWER}",
    ],
)
def test_the_answer_is_found(text):
    assert final_json(text) == {"a": 1}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no JSON"),
        ("As shown in [1], no.", "no JSON"),
        ("NaN", "no JSON"),
        (f"<think>{ANSWER}", "no JSON"),
        (f"<think>{ANSWER}</think>", "no JSON"),
        (f'{ANSWER} or {{"a": 2}}', "several"),
        (f'```json\n{ANSWER}\n```\n```json\n{{"a": 2}}\n```', "several"),
        (f'{{"items": [{ANSWER}, ', "not valid JSON"),
        (f'{{"items": [{ANSWER} {ANSWER}]}}', "not valid JSON"),
        (f'{ANSWER} I mean {{"a": 2', "not valid JSON"),
        ("{'a': 1}", "not valid JSON"),
        ('{"a": NaN}', "not valid JSON"),
        pytest.param('{"a":' * 50_000, "not valid JSON", id="deep"),
    ],
)
def test_nothing_is_guessed(text, problem):
    with pytest.raises(MismatchError, match=problem):
        final_json(text)


def test_tags_and_fences_inside_strings_are_only_text():
    chance = random.Random(0)
    bits = ["<think>", "</think>", "```", "```json\n", "{", "}", '"', "[1]", "\n", " a "]
    frames = ["@", "```json\n@\n```", '<think>{"draft": 1}</think>@', "Sure!\n@\nDone."]
    for _ in range(500):
        value = {"text": "".join(chance.choices(bits, k=6))}
        assert final_json(chance.choice(frames).replace("@", json.dumps(value))) == value
