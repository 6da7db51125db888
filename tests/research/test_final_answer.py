"""The ways in which writers dress their last line."""

import pytest

import open_deep_research as odr
from tests.support.model_server import call, code
from tests.support.scenes import QUESTION, script_lookup
from tests.support.site import Response


@pytest.fixture
def answer_from(server):
    def ask(*replies):
        server.script(manager=code("final_answer('forty-one')"), writer=list(replies))
        return odr.ask(QUESTION, **server.settings())

    return ask


@pytest.mark.parametrize(
    "reply",
    [
        "It is tall.\nFINAL ANSWER: 41\nNote: measured from the ground.",
        "It is tall.\n### Final Answer\n41",
        "It is tall.\n```\nFINAL ANSWER: 41\n```",
        "It is tall.\n`FINAL ANSWER: 41`",
        "It is tall.\nFINAL ANSWER: $\\boxed{\\text{41}}$",
        "It is tall.\nFINAL ANSWER: <answer>41</answer>",
        "It is tall.\nFINAL ANSWER: **41** [1]",
    ],
)
def test_the_answer_is_bare(answer_from, reply):
    result = answer_from(reply)
    assert (result.answer, result.explanation.splitlines()[0], "`" in result.explanation) == (
        "41",
        "It is tall.",
        False,
    )


@pytest.mark.parametrize("answer", ["a[1]", "[1]", "2**3", "use `x` or `y`", "$5", "St. Mary's (Oxford)"])
def test_an_answer_that_only_looks_dressed_is_kept(answer_from, answer):
    assert answer_from(f"FINAL ANSWER: {answer}").answer == answer


def test_an_explanation_without_a_last_line_is_asked_for_one(answer_from):
    prose = "From all that the team has read, the tower turns out to be forty-one metres tall."
    result = answer_from(prose, "FINAL ANSWER: 41")
    assert (result.answer, result.explanation) == ("41", prose)


def test_no_answer_in_bold_is_no_answer(answer_from):
    assert answer_from("FINAL ANSWER: **Unable to determine**.").status == "unanswered"


_FILTERED = {"index": 0, "finish_reason": "content_filter", "message": {"role": "assistant", "content": "The tower is"}}


@pytest.mark.parametrize("reply", ["I'm sorry, but I can't help with that.", Response({"choices": [_FILTERED]})])
def test_a_refusal_or_a_filtered_reply_is_never_the_answer(answer_from, reply):
    result = answer_from(reply)
    assert (result.status, result.answer) == ("partial", "forty-one")


@pytest.mark.parametrize(("answer", "is_warned"), [("14", True), ("41", False)])
def test_deep_effort_notices_a_figure_that_changed_on_the_last_line(server, site, answer, is_warned):
    script_lookup(server, site)
    server.script(
        writer=lambda prompt: f"It is 41 metres tall {prompt.label('41 metres')}.\nFINAL ANSWER: {answer}",
        check="1: supported - it says so",
    )
    server.before = lambda prompt: prompt.task.startswith("Try to refute") and call("final_answer", verdict="STANDS")
    result = odr.ask(QUESTION, effort="deep", **server.settings())
    assert [claim.status for claim in result.claims] == ["supported"]
    assert any("neither its explanation" in warning for warning in result.warnings) == is_warned
