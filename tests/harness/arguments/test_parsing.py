import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pytest_ratchet.harness.arguments.values import MAX_CHARACTERS, MAX_DEPTH
from tests.harness.arguments.calls import refusal, schema_tool, send

ANYTHING = schema_tool(closed=False)
ROOM = schema_tool(["room"], room={"type": "integer"})


@pytest.mark.parametrize(
    "raw",
    [
        '```json\n{"room": 4}\n```',
        '```\r\n{"room": 4}\r\n```',
        '`{"room": 4}`',
        '```json\n{"room": 4}',
        '\ufeff{"room": 4}',
        'Sure, here\'s the call: {"room": 4}. Anything else?',
        '<tool_call>\n{"room": 4}\n</tool_call>',
        '{"room": 4}<|call|>',
        '{"room": 4}<｜tool▁call▁end｜>',
        '[TOOL_CALLS]{"room": 4}</s>',
        '<function=book_room>{"room": 4}</function>',
        '<think>maybe {"room": 5}?</think>{"room": 4}',
        'book_room({"room": 4})',
        json.dumps('{"room": 4}'),
        json.dumps(json.dumps('{"room": 4}')),
        json.dumps("```json\n{'room': 4}\n```"),
        "```json\n" + json.dumps('{"room": 4}') + "\n```",
        '{\\"room\\": 4}',
        '{\\n  \\"room\\": 4\\n}',
        '"{"room": 4}"',
        "'{\"room\": 4}'",
        "{'room': 4}",
        "{room: 4}",
        "{“room”: 4}",
        '{"room": 4,}',
        '{"room": 4},',
        '{"room": 4};',
        '{\\n  "room": 4\\n}',
        '{"room": 4 // the big one\n}',
        '{/* the big one */ "room": 4}',
        '{"room": 4}}',
        '{{"room": 4}}',
        '{"room": 4}{"room": 4}',
        '{"room": 4}\n{"room":4.0}',
        '{}{"room": 4}',
        '[{"room": 4}]',
        '```json\n[{"room": 4}]\n```',
        '{"arguments": {"room": 4}}',
        '{"parameters": "{\\"room\\": 4}"}',
        '{"args": {"input": {"room": 4}}}',
        '{"book_room": {"room": 4}}',
        '{"type": "object", "properties": {"room": 4}}',
        '{"name": "book_room", "arguments": {"room": 4}}',
        '{"type": "function", "function": {"name": "book_room", "arguments": "{\\"room\\": 4}"}}',
    ],
)
def test_text_with_one_reading_is_repaired_and_says_so(raw):
    arguments = send(ROOM, raw)
    assert arguments.kwargs == arguments.args == {"room": 4}
    assert arguments.repairs


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (
            "{'a': True, 'b': None, 'c': (1, 2), 'd': ()}",
            {"a": True, "b": None, "c": [1, 2], "d": []},
        ),
        ("""{'a': "True, None,]", 'b': 'it\\'s "x"',}""", {"a": "True, None,]", "b": 'it\'s "x"'}),
        ('{"a": "one\ntwo\tthree"}', {"a": "one\ntwo\tthree"}),
        (r'{"a": "\d+\.\w"}', {"a": r"\d+\.\w"}),
        (r'{"a": "it\'s\nok"}', {"a": "it's\nok"}),
        ('```json\n{"a": "```py\\n{}\\n``` <|end|>"}\n```', {"a": "```py\n{}\n``` <|end|>"}),
        ('{"a": "http://x/#y", /* c */}', {"a": "http://x/#y"}),
        ('{"a": 1, "a": 1}', {"a": 1}),
        ('{"a"："一，二"，"b"：2}', {"a": "一，二", "b": 2}),
        ("{None: 1}", {"None": 1}),
        (b'{"a": 1}', {"a": 1}),
    ],
)
def test_repair_leaves_the_inside_of_strings_alone(raw, expected):
    assert send(ANYTHING, raw).args == expected


@pytest.mark.parametrize(
    "raw", ["", " \n", None, "null", "None", "[]", '""', "```json\n```", '"{}"']
)
def test_nothing_is_no_arguments(raw):
    assert send(ANYTHING, raw).args == {}
    assert refusal(ROOM, raw).fields == ("room",)


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ('{"a": "Monday: open', "cut off"),
        ('{"a": 1', "cut off"),
        ('{"a": {"b": 1}', "cut off"),
        ('{"a": [1, 2,', "cut off"),
        ('{"a": 1}{"a": 1', "cut off"),
        ('[{"a": 1},', "cut off"),
        ('{"a": 1 /* and', "cut off"),
        ('"{\\"a\\": 1', "cut off"),
        ('{"a": 1}{"a": 2}', "different objects"),
        ('{"a": 1}{"a": true}', "different objects"),
        ('{}{"a": 1}', "different objects"),
        ('{"a": 1, "a": 2}', "a is given twice"),
        ('{"x": [{"a": 1, "a": true}]}', "a is given twice"),
        ("{'a': 1, 'a': 2}", "a is given twice"),
        ('{"a": 1}, "b": 2}', "outside the object"),
        ('{"a": 1}, b: 2', "outside the object"),
        ('"b": 2, "c": {"a": 1}', "outside the object"),
        ('f(b=2, c={"a": 1})', "outside the object"),
        ('{"a": "x"} y"}', "outside the object"),
        ('{"a": "say "hi" now"}', "quotes"),
        ('{"a": 1 "b": 2}', "commas"),
        ('{"a": [1,,2]}', "commas"),
        ('{"a": 1,000}', "commas"),
        ('{"a": 012}', "commas"),
        ('{"a": 2 * 3}', "stray"),
        ('{"a": 10 // 3\n}', "stray"),
        ('{"a": (1)}', "parentheses"),
        ('{"a": [1}', "does not match"),
        ('{"a": Paris}', "quotes"),
        (r"{'a': 'C:\x64'}", "escape"),
        (r'{"a": "C:\new\data"}', "backslash"),
        ("I cannot help with that.", "no object"),
        (b"\xff{}", "UTF-8"),
    ],
)
def test_text_that_needs_a_guess_is_a_parse_error(raw, words):
    error = refusal(ANYTHING, raw)
    assert error.category == "parse_error"
    assert words in str(error)


@pytest.mark.parametrize("raw", ["[1, 2]", "42", "true", '[{"a": 1}, {"a": 2}]', 42, object()])
def test_json_that_is_no_object_is_refused(raw):
    assert refusal(ANYTHING, raw).category == "invalid_params"


@pytest.mark.parametrize(
    "raw",
    [
        '{"a": NaN}',
        '{"a": -Infinity}',
        '{"a": 1e999}',
        '{"a": 1e99999999999999999999}',
        '{"a": ' + "9" * 5000 + "}",
        {"a": float("nan")},
        {"a": 10**5000},
    ],
    ids=range(7),
)
def test_numbers_must_be_finite(raw):
    assert "finite number" in str(refusal(ANYTHING, raw))


def test_half_a_surrogate_pair_is_refused():
    assert refusal(ANYTHING, '{"a": "\\ud83d"}').fields == ("a",)
    assert send(ANYTHING, '{"a": "\\ud83d\\ude00"}').args == {"a": "😀"}


def _cycle():
    data = {}
    data["a"] = [data]
    return data


def _doubling():
    data = []
    for _ in range(50):
        data = [data, data]
    return {"a": data}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: '{"a": "' + "x" * MAX_CHARACTERS + '"}', "too large"),
        (lambda: {"a": "x" * (MAX_CHARACTERS + 1)}, "too large"),
        (lambda: '{"a": [' + "1," * 300_000 + "1]}", "too large"),
        (lambda: {"a": [0] * 300_000}, "too large"),
        (_doubling, "too large"),
        (lambda: '{"a": [' + "1e900," * 5_000 + "1]}", "too large"),
        (lambda: '{"a":' * 100_000, "too deeply"),
        (lambda: "[" * 100_000, "too deeply"),
        (lambda: "{'a':" * 100_000, "too deeply"),
        (lambda: '{"a":' * (MAX_DEPTH + 1) + "1" + "}" * (MAX_DEPTH + 1), "too deeply"),
        (_cycle, "too deeply"),
    ],
)
def test_input_past_a_limit_is_refused(make, words):
    assert words in str(refusal(ANYTHING, make()))


def test_input_within_the_limits_passes():
    for text in ('{"a":' * MAX_DEPTH + "1" + "}" * MAX_DEPTH, json.dumps({"a": "x, " * 1_000_000})):
        assert send(ANYTHING, text).args == json.loads(text)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.text(max_size=6), JSON, max_size=3)


@given(OBJECTS, st.booleans())
def test_a_valid_call_is_never_altered(data, ascii_only):
    arguments = send(ANYTHING, json.dumps(data, ensure_ascii=ascii_only))
    assert json.dumps(arguments.kwargs) == json.dumps(arguments.args) == json.dumps(data)
    assert arguments.repairs == ()


@given(OBJECTS)
def test_a_python_literal_reads_as_python_reads_it(data):
    assume("\\x" not in repr(data) and "\\U" not in repr(data))
    assert send(ANYTHING, repr(data)).args == data


@given(OBJECTS, st.data())
def test_no_beginning_of_a_call_is_taken_for_the_call(data, draw):
    text = json.dumps(data)
    assert (
        refusal(ANYTHING, text[: draw.draw(st.integers(1, len(text) - 1))]).category
        == "parse_error"
    )
