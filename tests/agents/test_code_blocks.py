import pytest

from open_deep_research.agents.code_blocks import find_action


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
    assert find_action(reply).code == "act()"


def test_code_may_hold_the_tags():
    source = "print(html.split('<code>')[1].split('</code>')[0])"
    assert find_action(f"<code>\n{source}\n</code>").code == source


def test_code_with_a_syntax_error_is_still_the_action():
    assert find_action("<code>\nact(\n</code>").code == "act("


@pytest.mark.parametrize("reply", ["The answer is 4.", "Use <code>gzip</code> for that.", "```json\n[1]\n```"])
def test_prose_is_no_action(reply):
    assert find_action(reply) is None


def test_code_that_was_cut_off_does_not_run():
    assert find_action("<code>\nact()", complete=False) is None
