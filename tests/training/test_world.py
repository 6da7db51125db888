"""Checks the generator's proofs with a reader that knows only the texts of pages and questions, and the wordings."""

import hashlib
import os
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from importlib.resources import files

import pytest
import yaml

from open_deep_research import Collection
from open_deep_research.core.errors import SetupError
from open_deep_research.training.world.synthesize import MAX_QUESTIONS, synthesize_world
from open_deep_research.training.world.wordings import wordings

WORDINGS = yaml.safe_load(files("open_deep_research.training.world").joinpath("wordings.yaml").read_text())
NAME = "[A-Z][a-z]?[aeiou][a-z][aeiou][a-z][aeiou][a-z]"
VALUES = {
    **dict.fromkeys(["born", "died", "founded", "published", "launched", "wrecked", "population"], r"\d+|the \d+s"),
    **dict.fromkeys(["occupation", "export"], "[a-z]+"),
    **dict.fromkeys(["members", "ports"], f"{NAME}, {NAME} and {NAME}"),
}
# These facts tell the kind of a page. A town's page has a mayor and a company's a director.
KINDS = {
    "person": {"born", "birthplace"},
    "town": {"mayor"},
    "company": {"director"},
    "society": {"members"},
    "book": {"author"},
    "ship": {"captain", "launched", "ports"},
}


@cache
def patterns(use, held_out, *topics):
    def pattern(topic, wording):
        text = re.escape(wording).replace(r"\{subject\}'s", "(?:His|Her|Its|{subject}'s)" if use == "state" else "")
        text = re.sub(r"\\?\{value\\?\}", lambda _: f"(?P<value>{VALUES.get(topic, NAME)})", text)
        subject = f"(?:{NAME}|He|She|It|the (?:{'|'.join(KINDS)}))" if use == "state" else "(?P<subject>.+)"
        text = re.sub(r"\\?\{subject\\?\}", lambda _: subject, text)
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+)", text))

    return [(topic, pattern(topic, each)) for topic in topics or WORDINGS for each in wordings(topic, use, held_out)]


class Reader:
    """Parses a world with the wordings of its own side only, and evaluates questions as sets."""

    def __init__(self, corpus, held_out):
        self.held_out = held_out
        self.facts = {record.title: dict(map(self.fact, re.split(r"(?<=\.) ", record.text))) for record in corpus}

    def matches(self, use, text):
        return [(topic, found) for topic, each in patterns(use, self.held_out) if (found := each.fullmatch(text))]

    def fact(self, sentence):
        ((relation, value),) = {(topic, found["value"]) for topic, found in self.matches("state", sentence)}
        return relation, set(re.split(", | and ", value))

    def unframed(self, question):
        return next((found["question"] for _, found in self.matches("frame", question)), question)

    def parses(self, text, use="ask"):
        """Return every reading, as a start's constraints and the relations to follow from it."""
        if use == "refer" and re.fullmatch(NAME, text):
            return {((frozenset([text]),), ())}
        if use == "refer" and (found := re.fullmatch(r"a certain (\w+) \((.+), (.+)\)", text)):
            return {(tuple(self.fitting(found[1], clause) for clause in found.groups()[1:]), ())}
        readings = set()
        for relation, found in self.matches(use, text):
            if both := re.fullmatch(f"both ({NAME}) and ({NAME})", found["subject"]):
                readings.add((tuple(frozenset(self.facts[name][relation]) for name in both.groups()), ()))
            else:
                readings |= {(start, (*path, relation)) for start, path in self.parses(found["subject"], "refer")}
        return readings

    def fitting(self, kind, clause):
        ((relation, value),) = {(topic, found["value"]) for topic, found in self.matches("describe", clause)}
        values = {f"{value[4:7]}{digit}" for digit in range(10)} if value.startswith("the ") else {value}
        return frozenset(
            name
            for name, facts in self.facts.items()
            if KINDS[kind] & facts.keys() and values & facts.get(relation, set())
        )

    def follow(self, names, path):
        """Return the values at the end of the path, with None for any that the world does not give."""
        for relation in path:
            names = {value for name in names for value in self.facts.get(name, {}).get(relation, [None])}
        return set(names)


@pytest.fixture(
    scope="module",
    params=[(1, False, None), (2, True, None), (-3, False, {3, 4}), (4, True, {3, 4}), (5, False, {2})],
    ids=str,
)
def world(request):
    seed, held_out, difficulty = request.param
    made = synthesize_world(seed, 200, held_out=held_out, difficulty=difficulty)
    return made, Reader(made.corpus, held_out)


def words(text):
    return set(re.findall(r"\w+", text))


def test_each_question_has_one_reading_one_answer_and_no_idle_part(world):
    check_expressions(*world)


@pytest.mark.parametrize("seed", range(20))
def test_no_part_is_idle_in_small_worlds_where_paths_often_meet(seed):
    made = synthesize_world(seed, 100, difficulty={3, 4})
    check_expressions(made, Reader(made.corpus, False))


def check_expressions(made, reader):
    seen = set()
    for question in (each for each in made.questions if each.kind != "comparison"):
        ((constraints, path),) = reader.parses(reader.unframed(question.question))
        start = frozenset.intersection(*constraints)
        assert len(start) == 1
        assert reader.follow(start, path) == {question.answer}
        for skipped in range(len(path)):
            assert reader.follow(start, path[:skipped] + path[skipped + 1 :]) != {question.answer}
        for alone in constraints if len(constraints) > 1 else ():
            assert reader.follow(alone, path) != {question.answer}
        assert question.difficulty == len(path) + {"intersection": 2, "blurred": 1}.get(question.kind, 0)
        assert question.difficulty == len(question.evidence) + (question.kind == "blurred")
        assert question.answer not in words(question.question)
        assert (constraints, path) not in seen
        seen.add((constraints, path))


def test_comparisons_name_the_right_side_and_neither_side_is_favored():
    made = synthesize_world(6, 600, difficulty={2})
    reader = Reader(made.corpus, False)
    first_wins = []
    for question in (each for each in made.questions if each.kind == "comparison"):
        text = question.question
        names = [name for name in re.findall(NAME, text) if name in reader.facts]
        (relation,) = words(text) & {"born", "founded", "published", "launched"} or {"population"}
        low, high = sorted((int(*reader.facts[name][relation]), name) for name in names)
        assert low[0] < high[0]
        assert question.answer == (high if words(text) & {"later", "larger"} else low)[1]
        first_wins.append(question.answer == names[0])
    assert 0.3 < sum(first_wins) / len(first_wins) < 0.7


def test_no_single_page_answers_a_question_of_several_hops(world):
    made, reader = world
    pages = {record.id: words(record.text) for record in made.corpus}
    for question in (each for each in made.questions if len(each.evidence) > 1):
        documents = [hop.document for hop in question.evidence]
        assert len(set(documents)) == len(documents)
        given = {name for name in words(question.question) if name in reader.facts} or {documents[0].capitalize()}
        assert not any(given | {question.answer} <= page for page in pages.values())


def test_gold_paths_quote_their_pages_and_search_only_for_what_is_known(world):
    made, reader = world
    records = {record.id: record for record in made.corpus}
    for question in made.questions:
        known = words(question.question)
        for hop in question.evidence:
            assert words(hop.query) <= known
            assert hop.quote in re.split(r"(?<=\.) ", records[hop.document].text)
            relation, values = reader.fact(hop.quote)
            assert relation in {topic for topic, _ in reader.matches("ask", hop.question)}
            assert words(hop.answer) - {"and"} <= values
            known |= words(hop.answer)
        assert question.kind == "comparison" or question.evidence[-1].answer == question.answer
        assert re.fullmatch(r"\w+", question.answer)


def test_each_query_finds_its_page_among_the_first_two(world, tmp_path):
    made, _ = world
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_text("".join(record.model_dump_json() + "\n" for record in made.corpus))
    collection = Collection(corpus, reranker=None, home=tmp_path / "home")
    texts = {record.id: record.text for record in made.corpus}
    for query, document in {(hop.query, hop.document) for question in made.questions for hop in question.evidence}:
        found = {each.document_id: each.text for each in collection.search(query, top=2, hop=False)}
        assert texts[document] in found[document]


def test_pages_are_short_and_names_and_ids_are_distinct(world):
    made, reader = world
    assert all(len(facts) in (3, 4) for facts in reader.facts.values())
    names = [record.id for record in made.corpus]
    assert all(" ".join(names).count(name) == 1 for name in names)
    assert len({question.task_id for question in made.questions}) == 200


def test_held_out_worlds_share_no_wording_and_no_name_with_the_others():
    lists = [(topic, use) for topic, uses in WORDINGS.items() for use in uses]
    usual, held = ({each for key in lists for each in wordings(*key, side)} for side in (False, True))
    assert not usual & held
    assert all(wordings(*key, True) for key in lists)
    assert all(len(wordings(topic, use, False)) >= 5 for topic, use in lists if use in ("state", "ask"))
    # With no rule to part them, two sets of this size would share some dozens of names.
    usual, held = ({each.title for each in synthesize_world(0, 4000, held_out=side).corpus} for side in (False, True))
    assert not usual & held


@pytest.mark.parametrize(
    ("count", "difficulty", "mix", "pages"),
    [(200, None, {1: 70, 2: 90, 3: 40}, 300), (30, [4, 3], {3: 20, 4: 10}, 150), (1, {4}, {4: 1}, 150)],
)
def test_the_mix_and_the_size_follow_the_request(count, difficulty, mix, pages):
    made = synthesize_world(7, count, difficulty=difficulty)
    assert Counter(question.difficulty for question in made.questions) == mix
    assert pages <= len(made.corpus) <= pages + 6
    assert all("-7-" in question.task_id for question in made.questions)


@pytest.mark.parametrize(
    ("count", "difficulty"), [(0, None), (MAX_QUESTIONS + 1, None), (9, ()), (9, {0}), (9, {2, 5})]
)
def test_impossible_requests_are_refused(count, difficulty):
    with pytest.raises(SetupError, match="A world"):
        synthesize_world(1, count, difficulty=difficulty)


def test_a_seed_gives_the_same_world_in_every_process_and_release():
    program = (
        "from open_deep_research.training.world.synthesize import synthesize_world\n"
        "made = synthesize_world(1, 200, difficulty={1, 2, 3, 4})\n"
        "for each in made.questions: print(each.question, each.answer, *(hop.query for hop in each.evidence))\n"
        "for each in made.corpus: print(each.text)"
    )
    for hash_seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
        assert hashlib.sha256(printed.encode()).hexdigest()[:16] == "a5278c02a508f8b4"
