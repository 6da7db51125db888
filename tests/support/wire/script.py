"""A long piece of research in no provider's format. Each turn follows from its prompt alone, so a resumed run fits."""

import re

from tests.support.model_server import code
from tests.support.scenes import FACT, QUESTION, filler, page
from tests.support.wire.base import Call, Turn

STEPS = 30
_LEAF_WITH_FACT = 3


class LongResearch:
    """The manager delegates once. The researcher reads a leaf of a register at each step, and reports at the last."""

    def __init__(self, site):
        self._url = site.url
        for number in range(1, STEPS):
            fact = [FACT] if number == _LEAF_WITH_FACT else []
            site.add(f"/leaf/{number}", page(*fact, *filler(9, f"quay{number}"), f"End of leaf {number}."))
            site.add(f"/note/{number}", page(f"The clerk has no remark on week {number}."))

    def __call__(self, texts):
        if texts[0].startswith("You lead"):
            if "41 metres" not in texts[-1]:
                return Turn(code(f"print(search_agent({QUESTION!r}))"))
            return Turn(code(f"final_answer('41 metres {_label(texts)}')"))
        if step := researchers_step(texts):
            return self._research(step, texts)
        return Turn(f"The tower is 41 metres tall {_label(texts)}.\nFINAL ANSWER: 41")

    def _research(self, step, texts):
        """Vary the turns: text or none, one call or two, and thinking hidden, redacted or in parts."""
        if step == STEPS:
            return Turn(calls=(Call("final_answer", {"answer": f"It is 41 metres tall {_label(texts)}."}),))
        calls = [Call("visit_page", {"url": f"{self._url}/leaf/{step}"})]
        if step % 4 == 0:
            calls.insert(0, Call("visit_page", {"url": f"{self._url}/note/{step}"}))
        thought = f"Leaf {step} may say more — “à voir”. " * 8
        thoughts = [(thought,), ("",), (thought, "On second thought, it is worth a look.")][step % 3]
        return Turn(f"I turn to leaf {step}." if step % 2 else "", tuple(calls), thoughts, redacted=step % 5 == 0)


def researchers_step(texts):
    """Return the number of the step that a researcher's prompt asks for, or None for another role's prompt."""
    if not texts[0].startswith("You are a researcher"):
        return None
    return 1 + max(map(int, re.findall(r"/leaf/(\d+)", texts[-1])), default=0)


def _label(texts):
    text = "\n".join(texts[1:])
    found = re.search(r"41 metres(?: tall)? (\[@\w+\])", text) or re.search(
        r"(\[@\w+\])(?:(?!\[@).)*41 metres", text, re.S
    )
    return found[1]
