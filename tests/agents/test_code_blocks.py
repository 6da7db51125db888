import random

import pytest

from open_deep_research.agents.code_blocks import find_action, find_mended_action


@pytest.mark.parametrize(
    "reply",
    [
        "Go.\n<code>\nact()\n</code>",
        "Go. <code>act()</code>",
        "Go.\n<code>\nact()",
        "I must use a <code> block.\n<code>\nact()\n</code>",
        "Not <code>wrong()</code> but this:\n<code>\nact()\n</code>",
        "Not <code>wrong()</code> but <code>act()</code>",
        "The page had\n```python\nwrong()\n```\nso:\n<code>\nact()\n</code>",
        "Go.\n```python\nact()\n```",
        "The tag <code> is awkward, so:\n```py\nact()\n```",
        "Not <code>wrong()</code> but:\n```python\nact()\n```",
        "It printed\n```text\nwrong()\n```\nso:\n```python\nact()\n```",
        "<code>\n```python\nact()\n```\n</code>",
        "<code>\n    act()\n</code>\nOutput: 3\n<code>\nwrong()\n</code>",
    ],
)
def test_only_the_action_is_found(reply):
    assert find_mended_action(reply).code == "act()"


def test_code_may_hold_the_tags():
    source = "print(html.split('<code>')[1].split('</code>')[0])"
    assert find_mended_action(f"<code>\n{source}\n</code>").code == source


def test_code_with_a_syntax_error_is_still_the_action():
    assert find_mended_action("<code>\nact(\n</code>").code == "act("


@pytest.mark.parametrize("reply", ["The answer is 4.", "Use <code>gzip</code> for that.", "```json\n[1]\n```"])
def test_prose_is_no_action(reply):
    assert find_mended_action(reply) is None


def test_code_that_was_cut_off_does_not_run():
    assert find_mended_action("<code>\nact()", complete=False) is None


LINES = [
    "act()",
    "x = 1 < 2",
    "print('</code')",
    "y = '''\n</co\n``\n<\n'''",
    "if x:\n    act(x)",
    "z = 3  # a </c tag",
]
BLOCKS = [
    ("<code>\n", "\n</code>"),
    ("<code>", "</code>"),
    ("```python\n", "\n```"),
    ("<code>\n```py\n", "\n```\n</code>"),
]


def programs():
    rng = random.Random(3)
    return ["\n".join([*rng.choices(LINES, k=rng.randint(0, 3)), "done(13 * 563)"]) for _ in range(12)]


@pytest.mark.parametrize(("opening", "closing"), BLOCKS)
def test_the_closing_may_be_cut_at_any_point(opening, closing):
    for source in programs():
        for end in range(len(closing) + 1):
            reply = f"Go.\n{opening}{source}{closing[:end]}"
            assert find_mended_action(reply) == ("Go.", source), reply


@pytest.mark.parametrize(("opening", "closing"), BLOCKS)
def test_a_reply_cut_by_its_limit_runs_all_of_its_code_or_none(opening, closing):
    for source in programs():
        reply = f"Go.\n{opening}{source}{closing}"
        for end in range(len(reply)):
            assert find_mended_action(reply[:end], complete=False) in (None, ("Go.", source)), reply[:end]


def test_a_limit_that_falls_in_the_closing_tag_loses_nothing():
    assert find_mended_action("<code>\nact()\n</co", complete=False).code == "act()"


def test_a_draft_does_not_run_in_place_of_code_that_was_cut():
    assert find_mended_action("Not <code>wrong()</code> but:\n<code>\nact(", complete=False) is None


def test_text_may_follow_a_cut_tag():
    assert find_mended_action("<code>\nact()\n</code\nIt prints 3.").code == "act()"


def test_the_first_releases_reading_keeps_a_cut_tag():
    assert find_action("<code>\nact()\n</code").code == "act()\n</code"
