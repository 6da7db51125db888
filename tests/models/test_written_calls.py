import json
import random

import pytest

from open_deep_research.models.base import Reply, Request
from open_deep_research.models.text_tools import parse_text_tool_calls

KINDS = {
    "visit_page": {"url": "string"},
    "web_search": {"query": "string", "year": "integer", "scholar": "boolean", "sites": "array", "near": "object"},
    "page_down": {},
    "final_answer": {"answer": "string"},
}
TOOLS = [
    {"function": {"name": name, "parameters": {"properties": {key: {"type": kind} for key, kind in kinds.items()}}}}
    for name, kinds in KINDS.items()
]
# A call's opening, an argument's opening and closing, and the call's closing.
DIALECTS = {
    "qwen": ("<tool_call>\n<function={}>\n", "<parameter={}>\n", "\n</parameter>\n", "</function>\n</tool_call>"),
    "claude": ('<function_calls>\n<invoke name="{}">', '<parameter name="{}">', "</parameter>", "</invoke>"),
    "minimax": (
        "<minimax:tool_call><invoke name='{}'>",
        "<parameter name={}>",
        "</parameter>\n",
        "</invoke></minimax:tool_call>",
    ),
    "deepseek": (
        '<｜DSML｜invoke name="{}">',
        '<｜DSML｜parameter name="{}" string="true">',
        "</｜DSML｜parameter>",
        "</｜DSML｜invoke>",
    ),
    "glm": ("<tool_call>{}\n", "<arg_key>{}</arg_key>\n<arg_value>", "</arg_value>\n", "</tool_call>"),
    "elements": ("<invoke><tool_name>{}</tool_name><parameters>", "<{}>", "</{}>", "</parameters></invoke>"),
    "bare": ("<{}>\n", "<{}>", "</{}>\n", "</{}>"),
}
WORDS = ["vole", "1871", "a<b", "x > 3", "R&D", "<b>bold</b>", '{"a": 1}', "湖", "it's", "true", "one\ntwo", "\\n"]


def read(text, *, cut_off=False, is_legacy=False):
    return parse_text_tool_calls(Reply(text, cut_off=cut_off), Request([], TOOLS), is_legacy=is_legacy)


def calls_in(text, **options):
    return [(call.name, json.loads(call.arguments)) for call in read(text, **options).tool_calls]


def written(dialect, name, arguments, *, closes_arguments=True):
    opening, argument, argument_end, closing = DIALECTS[dialect]
    text = opening.format(name)
    for key, value in arguments.items():
        text += argument.format(key) + (value if isinstance(value, str) else json.dumps(value))
        text += argument_end.format(key) if closes_arguments else "\n"
    return text + closing.format(name)


def random_call(rng):
    words = " ".join(rng.choices(WORDS, k=rng.randint(1, 4)))
    optional = [("year", rng.randint(1, 2030)), ("scholar", rng.random() < 0.5), ("sites", [words]), ("near", {"x": 1})]
    search = {"query": words} | dict(rng.sample(optional, rng.randint(0, 4)))
    return rng.choice([("web_search", search), ("visit_page", {"url": "http://a.example/?a=1&b"}), ("page_down", {})])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_calls_are_read_as_they_were_written(dialect):
    rng = random.Random(dialect)
    for _ in range(100):
        calls = [random_call(rng) for _ in range(rng.randint(1, 3))]
        closes = dialect == "elements" or rng.random() < 0.7
        text = "I will look.\n" + "\n".join(written(dialect, *call, closes_arguments=closes) for call in calls)
        assert calls_in(text) == calls, text
        assert read(text).text == "I will look."


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_cut_by_its_limit_gives_only_whole_calls(dialect):
    calls = [("web_search", {"query": "field voles", "year": 1999}), ("visit_page", {"url": "http://a.example/long"})]
    text = "\n".join(written(dialect, *call) for call in calls)
    for end in range(len(text)):
        assert calls_in(text[:end], cut_off=True) in ([], calls[:1], calls), text[:end]


@pytest.mark.parametrize("dialect", ["qwen", "claude", "minimax", "glm", "elements", "bare"])
def test_a_finished_reply_may_stop_anywhere_in_its_closing_tags(dialect):
    text = written(dialect, "visit_page", {"url": "http://a.example/long"})
    for end in range(text.index("long") + len("long"), len(text)):
        assert calls_in(text[:end]) == [("visit_page", {"url": "http://a.example/long"})], text[:end]


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ('<web_search query="a > b" year="1999"/>', {"query": "a > b", "year": 1999}),
        ("So: <web_search>voles</web_search>", {"query": "voles"}),
        ('<function=web_search>{"query": "voles"}</function>', {"query": "voles"}),
        ('<tool_call><name>web_search</name><arguments>{"year": 1}</arguments></tool_call>', {"year": 1}),
        ("```xml\n<web_search><query>A &amp; B</query></web_search>\n```", {"query": "A & B"}),
        ("<web_search><query>&amp; or &</query></web_search>", {"query": "&amp; or &"}),
        ("<web_search><query><![CDATA[a &amp; <b>]]></query></web_search>", {"query": "a &amp; <b>"}),
        ("<web_search><sites><item>a</item><item>1</item></sites></web_search>", {"sites": ["a", "1"]}),
        ("<web_search><sites><ul><li>a</li><br><li>b</li><li></sites></web_search>", {"sites": ["a", "b"]}),
        ("<web_search><sites>a</sites><scholar>True</scholar></web_search>", {"sites": ["a"], "scholar": True}),
        ("<web_search><year>soon</year><near>null</near></web_search>", {"year": "soon", "near": None}),
        ("<function=web_search><parameter=query>the </function> tag</parameter>", {"query": "the </function> tag"}),
        ('{"name": "web_search", "arguments": {"query": "<page_down/>"}}', {"query": "<page_down/>"}),
        ('<web_search><query>{"name": "page_down"}</query></web_search>', {"query": '{"name": "page_down"}'}),
    ],
)
def test_other_spellings(text, arguments):
    assert calls_in(text) == [("web_search", arguments)]


def test_calls_that_are_never_closed_stay_apart():
    text = "<visit_page>\n<url>a</url>\n<web_search>\n<query>b\n<page_down/>"
    assert calls_in(text) == [("visit_page", {"url": "a"}), ("web_search", {"query": "b"}), ("page_down", {})]


@pytest.mark.parametrize(
    "text", ["I could use <web_search> for it.", "Write `<function=page_down>`.", "It is <b>deep</b> <url>a</url>."]
)
def test_a_mention_is_no_call(text):
    assert read(text) == Reply(text)


def test_what_follows_an_invented_result_is_dropped():
    text = "<page_down/>\n<tool_response>\nIt is 12.\n</tool_response>\n<final_answer>12</final_answer>"
    assert calls_in(text) == [("page_down", {})]


def test_a_run_of_the_first_release_still_takes_xml_for_prose():
    assert calls_in("<page_down/>", is_legacy=True) == []


@pytest.mark.parametrize("end", ["\n</think>\n", "</think>", "</think> ", "\n</thinking>\n"])
def test_a_draft_in_unopened_thinking_is_dropped(end):
    assert read(f"Is it <100? <final_answer>12</final_answer> No.{end}It is deep.") == Reply("It is deep.")


def test_any_jumble_of_markup_is_read_without_an_error():
    rng = random.Random(7)
    pieces = [part.format(name) for parts in DIALECTS.values() for part in parts for name in ("web_search", "sites")]
    for _ in range(500):
        text = "".join(rng.choices([*pieces, *WORDS, "<", "{", "\0", "{1, 2}"], k=rng.randint(1, 12)))
        assert all(isinstance(arguments, dict) for _, arguments in calls_in(text))
