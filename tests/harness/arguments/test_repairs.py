import json

import pytest

from pytest_ratchet.harness.tools import Tool
from tests.harness.arguments.calls import refusal, schema_tool, send

INTEGER, NUMBER, STRING, BOOLEAN = ({"type": t} for t in ("integer", "number", "string", "boolean"))
DATE = {"type": "string", "format": "date"}
LINE = {"type": "object", "properties": {"qty": INTEGER}, "required": ["qty"]}


def array(items):
    return {"type": "array", "items": items}


def either(*schemas):
    return {"anyOf": list(schemas)}


@pytest.mark.parametrize(
    ("schema", "sent", "expected"),
    [
        (INTEGER, "14", 14),
        (INTEGER, " -14 ", -14),
        (INTEGER, "14.0", 14),
        (INTEGER, "9007199254740993", 9007199254740993),
        (NUMBER, "2.5", 2.5),
        (NUMBER, "1e3", 1000.0),
        (NUMBER, "3.14159265358979323846", 3.141592653589793),
        (BOOLEAN, "False", False),
        (STRING, 1234, "1234"),
        (STRING, ["a"], "a"),
        ({"type": ["integer", "null"]}, "None", None),
        (either(array(STRING), {"type": "null"}), "null", None),
        ({"enum": ["asc", "desc"]}, " DESC", "desc"),
        ({"enum": ["one_way", "round_trip"]}, "Round Trip", "round_trip"),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["1", "2"]}, 2, "2"),
        ({"const": "yes"}, "YES", "yes"),
        (DATE, "2024/1/15", "2024-01-15"),
        (DATE, "2024-01-15T00:00:00Z", "2024-01-15"),
        (DATE, "March 4th, 2027", "2027-03-04"),
        (DATE, "4 Mar 2027", "2027-03-04"),
        ({"type": "string", "format": "date-time"}, "2024-01-15 10:00:00Z", "2024-01-15T10:00:00Z"),
        (array(STRING), "q3 plan", ["q3 plan"]),
        (array(STRING), "['a', 'b']", ["a", "b"]),
        (array(INTEGER), "5", [5]),
        (array(INTEGER), '["5", 6]', [5, 6]),
        (array(LINE), {"qty": "2"}, [{"qty": 2}]),
        (array(LINE), '{"qty": 2}', [{"qty": 2}]),
        (array(LINE), ['{"qty": 2}'], [{"qty": 2}]),
        (LINE, '{"qty": 2}', {"qty": 2}),
        (LINE, json.dumps('{"qty": 2}'), {"qty": 2}),
        (LINE, {"Qty": 2}, {"qty": 2}),
        (either(INTEGER, array(INTEGER)), "5", 5),
        (either(INTEGER, NUMBER), "5", 5),
        ({"allOf": [NUMBER, INTEGER]}, "5", 5),
        ({"type": "array", "prefixItems": [INTEGER, STRING]}, ["1", "2"], [1, "2"]),
        ({"type": "object", "additionalProperties": INTEGER}, {"a": "1"}, {"a": 1}),
    ],
)
def test_a_value_with_one_reading_is_repaired(schema, sent, expected):
    arguments = send(schema_tool(["it"], it=schema), json.dumps({"it": sent}))
    assert (
        json.dumps(arguments.kwargs) == json.dumps(arguments.args) == json.dumps({"it": expected})
    )
    assert arguments.repairs[0].startswith("it")


@pytest.mark.parametrize(
    ("schema", "sent", "words"),
    [
        (INTEGER, True, "must be an integer, not a boolean"),
        (INTEGER, 2.5, "must be an integer, not a number"),
        *[
            (INTEGER, text, "an integer")
            for text in ("2.5", "1,000", "1.000", "1_000", "0x10", "", "02134")
        ],
        *[(NUMBER, text, "a number") for text in ("1,5", "NaN", "inf", "$5", "5%", "5 kg")],
        (INTEGER, None, "not null"),
        (INTEGER, [1, 2], "not an array"),
        (BOOLEAN, 1, "true or false"),
        (BOOLEAN, "", "true or false"),
        (STRING, 1.10, "must be a string"),
        (STRING, True, "must be a string"),
        (STRING, {"description": "x"}, "not an object"),
        ({"enum": ["Mb", "MB"]}, "mb", 'one of "Mb", "MB"'),
        ({"enum": ["asc", "desc"]}, "descending", 'one of "asc", "desc"'),
        ({"enum": ["date", "-date"]}, "_date", "one of"),
        ({"enum": [0, 1]}, True, "one of 0, 1"),
        ({"enum": ["None", None]}, "none", "one of"),
        *[
            (DATE, text, "YYYY-MM-DD")
            for text in ("03/04/2027", "2024-02-30", "tomorrow", 20240115)
        ],
        (DATE, "2024-01-15T23:00:00-05:00", "YYYY-MM-DD"),
        *[(array(STRING), text, "an array") for text in ("a, b", '["a", "b', "", None)],
        (array({"type": "object"}), {"0": {}, "1": {}}, "an array"),
        (array(array(INTEGER)), 5, "an array"),
        (either(INTEGER, {"type": "null"}), "x", "an integer or null"),
        ({"type": "integer", "maximum": 5}, "6", "maximum of 5"),
        ({"type": "string", "pattern": "^A"}, "b", "^A"),
    ],
)
def test_a_guess_is_refused_with_the_field_and_the_fix(schema, sent, words):
    error = refusal(schema_tool(["it"], it=schema), {"it": sent})
    assert (error.category, error.fields) == ("invalid_params", ("it",))
    assert words in str(error)


def test_valid_neighbours_of_a_repaired_value_stay_as_they_are():
    tool = schema_tool(
        n=INTEGER, text=STRING, loose={}, mixed=either(STRING, INTEGER, array(STRING))
    )
    sent = {"n": "1", "text": "null", "loose": "[1]", "mixed": "2"}
    assert send(tool, sent).args == {**sent, "n": 1}
    assert sent["n"] == "1"


def test_a_refusal_names_only_what_the_model_must_change():
    tool = schema_tool(["city"], city=STRING, lines=either(array(LINE), {"type": "null"}))
    error = refusal(tool, {"lines": [{"qty": "1"}, {"qty": "many"}], "town": "Oslo"})
    assert set(error.fields) == {"city", "lines[1].qty", "town"}
    assert "city is required: send a string" in str(error)
    assert "town is not a known field: use only city, lines" in str(error)


def test_an_unknown_field_is_never_dropped():
    assert refusal(schema_tool(), {"force": True}).fields == ("force",)
    assert refusal(schema_tool(a=INTEGER), {"a": 1, "force": None}).fields == ("force",)
    assert send(schema_tool(closed=False), {"force": True}).kwargs == {"force": True}


def test_a_key_is_respelt_only_for_the_one_field_that_is_missing():
    tool = schema_tool(order_id=STRING)
    assert send(tool, {"orderId": "A"}).args == {"order_id": "A"}
    assert refusal(tool, {"orderId": "A", "order_id": "B"}).fields == ("orderId",)
    assert refusal(tool, {"orderId": "A", "OrderID": "B"}).fields == ("orderId", "OrderID")


def test_a_field_that_an_open_schema_allows_keeps_its_spelling():
    tool = schema_tool(closed=False, city=STRING, n=INTEGER)
    assert send(tool, {"City": "x", "n": "1"}).args == {"City": "x", "n": 1}


def test_an_optional_field_is_left_out_only_where_nothing_else_can_be_meant():
    tool = schema_tool(n=INTEGER, notify={"enum": ["email", "sms"], "default": "email"})
    assert send(tool, {"n": "null", "notify": None, "": ""}).args == {}
    assert refusal(tool, {"notify": "None"}).fields == ("notify",)


def test_a_schema_can_declare_secrets():
    tool = schema_tool(pin={"type": "string", "writeOnly": True}, user=STRING)
    assert send(tool, {"pin": 1234, "user": "ann"}).secrets == ("1234",)


def test_a_wrapper_is_kept_when_it_could_be_meant():
    assert send(schema_tool(input=LINE), {"input": {"qty": 1}}).args == {"input": {"qty": 1}}
    tool = schema_tool(["qty"], qty=INTEGER)
    assert "qty" in refusal(tool, {"name": "another_tool", "arguments": {"qty": 1}}).fields
    assert "qty" in refusal(tool, {"arguments": {"qty": 1}, "force": True}).fields


def test_the_fields_of_a_lone_object_parameter_may_come_bare():
    assert send(schema_tool(["line"], line=LINE), {"qty": 1}).args == {"line": {"qty": 1}}


def test_two_fitting_alternatives_are_a_guess():
    tool = schema_tool(
        it=either(*({"type": "object", "properties": {"a": s}} for s in (INTEGER, {"enum": ["1"]})))
    )
    assert refusal(tool, {"it": {"a": " 1"}}).fields == ("it.a",)


def test_no_message_quotes_a_value():
    rules = [{"maxLength": 3}, {"pattern": "^x"}, {"enum": ["a"]}, DATE, INTEGER, {"not": STRING}]
    rules += [{"oneOf": [STRING, {"minLength": 1}]}, False]
    for rule in rules:
        assert "hunter2" not in str(refusal(schema_tool(it=rule), {"it": "hunter2"}))


def test_a_deep_mistake_under_recursive_unions_is_found():
    def node(op):
        inner = {"op": {"const": op}, "of": array({"$ref": "#/$defs/rule"})}
        return {"type": "object", "properties": inner, "required": ["op", "of"]}

    rule = either(node("and"), node("or"), node("not"), {"type": "integer", "minimum": 0})
    schema = {"properties": {"rule": {"$ref": "#/$defs/rule"}}, "$defs": {"rule": rule}}
    tool = Tool.from_schema("filter", schema, lambda rule: rule)

    def nested(leaf):
        for _ in range(30):
            leaf = {"of": [leaf], "op": "not"}
        return {"rule": leaf}

    assert send(tool, nested("5")).args == nested(5)
    for leaf in ("x", -1):
        assert refusal(tool, nested(leaf)).category == "invalid_params"


def test_a_call_that_the_function_cannot_take_is_the_models_mistake():
    tool = Tool.from_schema("f", {"type": "object", "properties": {"a": INTEGER}}, lambda a, b=0: a)
    assert refusal(tool, {"a": 1, "c": 2}).fields == ("c",)
    assert refusal(tool, {}).fields == ("a",)
    assert tool.schema == {"type": "object", "properties": {"a": INTEGER}}


def test_the_body_cannot_change_the_recorded_arguments():
    sent = {"lines": [{"qty": 1}]}
    arguments = send(schema_tool(lines=array(LINE)), sent)
    arguments.kwargs["lines"][0]["qty"] = 2
    sent["lines"].clear()
    assert arguments.args == {"lines": [{"qty": 1}]}


@pytest.mark.parametrize(
    ("schema", "sent", "received"),
    [
        ({"type": "integer"}, 3.0, 3),
        ({"type": "array", "items": {"type": ["integer", "null"]}}, [3.0], [3]),
        ({"type": "number"}, 3.0, 3.0),
        ({"type": "number", "enum": [1.0, 2.0]}, 1.0, 1.0),
        ({"type": "integer"}, '"3"', 3),
        ({"enum": ["asc", "desc"]}, "'asc'", "asc"),
        ({"type": "string"}, '"asc"', '"asc"'),
        ({"type": "string", "format": "date"}, "2024年1月15日", "2024-01-15"),
    ],
)
def test_the_body_gets_the_python_type_that_the_schema_asks_for(schema, sent, received):
    assert repr(send(schema_tool(it=schema), {"it": sent}).kwargs["it"]) == repr(received)
