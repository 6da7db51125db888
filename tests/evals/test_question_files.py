import base64
import csv
import hashlib
import io
import json
import random
from pathlib import Path

import openpyxl
import pytest

from open_deep_research import SetupError
from open_deep_research.evals.question_files import load_questions
from open_deep_research.evals.task import Task

HEADER = ["Task ID", "Question", "Final answer", "Level"]
ROWS = [["007", 'Who runs the "café",\nand since when?', "Zoë; 1999", "1"], ["b", "Which code?", "00501", "2"]]
TASKS = tuple(Task(task_id, question, answer, (), level) for task_id, question, answer, level in ROWS)
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def load(content, name="questions.txt"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_questions(Path(name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        table([HEADER, *ROWS]),
        table([HEADER, *ROWS], "\t"),
        table([["Questions"], [], HEADER, ROWS[0], ["", ""], HEADER, ROWS[1]], ";"),
        "\r\n\r\n".join(json.dumps(each, ensure_ascii=False) for each in OBJECTS),
        json.dumps(OBJECTS, indent=2),
        f"```json\n{json.dumps(OBJECTS)[:-1]},]\n```\n",
        table([HEADER, ["---"] * 4, *ROWS, ["Total", "", "", "3"]]).replace("Which code", "Which\xa0code"),
        json.dumps({"version": 2, "data": OBJECTS}),
    ],
)
def test_every_form_gives_the_same_tasks(text, encoding):
    assert load(text.encode(encoding)).tasks == TASKS


def test_a_workbook_with_a_cover_sheet_and_numbers():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in ([], [None, "id", "prompt", "answer"], [None, 1, "How many?", 17.0, "check this"]):
        sheet.append(row)
    book.save("q.xlsx")
    assert load_questions("q.xlsx").tasks == (Task("1", "How many?", "17"),)


def test_one_column_keeps_its_commas():
    tasks = load('question\nWho, and when?\n"Where, then?"\n').tasks
    assert [task.question for task in tasks] == ["Who, and when?", "Where, then?"]


@pytest.mark.parametrize(
    ("field", "accepted"),
    [
        ('"answer": 0', ("0",)),
        ('"answer": 1.10', ("1.10",)),
        ('"answer": false', ("false",)),
        ('"answer": null', ()),
        ('"answer": "[1, 2]"', ("[1, 2]",)),
        ('"answers": ["a", "b", "a"]', ("a", "b")),
        ("\"answers\": \"['a, b', 'c']\"", ("a, b", "c")),
        ('"answers": {"text": ["a"], "answer_start": [3]}', ("a",)),
    ],
)
def test_answers(field, accepted):
    assert load(f'{{"question": "Q?", {field}}}').tasks[0].accepted_answers == accepted


def test_files_lie_beside_the_question_file():
    Path("set").mkdir()
    Path("set/a, b.pdf").touch()
    rows = [["question", "file"], ["1?", "a, b.pdf"], ["2?", "in\\x.png; y.mp3"], ["3?", ""]]
    folder = Path("set").absolute()
    wanted = [(folder / "a, b.pdf",), (folder / "in/x.png", folder / "y.mp3"), ()]
    assert [task.files for task in load(table(rows), "set/q.csv").tasks] == wanted


def test_made_ids_survive_reordering_and_insertion():
    rows = [["Same?", "a", ""], ["Same?", "a", ""], ["Same?", "b", ""], ["Same?", "a", "x.pdf"], ["Other?", "", ""]]

    def asked():
        return {
            (task.task_id, task.question, task.files)
            for task in load(table([["question", "answer", "file"], *rows])).tasks
        }

    before = asked()
    assert len({task_id for task_id, *_ in before}) == 5
    chance = random.Random(0)
    for number in range(20):
        rows.append([chance.choice(["Same?", "New?"]), chance.choice(["a", str(number)]), ""])
        chance.shuffle(rows)
        assert before < asked()


def hidden(text, canary="made-up canary"):
    key = hashlib.sha256(canary.encode()).digest() * 9
    return base64.b64encode(bytes(a ^ b for a, b in zip(text.encode(), key, strict=False))).decode()


def test_published_benchmarks():
    question = "Which ferry left Port Ansel first on the day of the café's opening?"
    files = {
        "frames": table([["", "Prompt", "Answer", "wiki_links"], ["0", question, "Tern", "['a', 'b']"]], "\t"),
        "simpleqa": table([["metadata", "problem", "answer"], ["{'topic': 'Other'}", question, "Tern"]]),
        "browsecomp": table([["problem", "answer", "canary"], [hidden(question), hidden("Tern"), "made-up canary"]]),
        "custom": table([["problem", "answer"], [question, "Tern"]]),
    }
    for benchmark, text in files.items():
        found = load(text)
        assert (found.benchmark, found.tasks[0].question, found.tasks[0].true_answer) == (benchmark, question, "Tern")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no questions"),
        ("question,answer\n", "no questions"),
        ("name,age\nAda,3\n", "no column called question"),
        ("id,question\n1,A?\n1,B?\n", "row 3: row 2 has the id '1'"),
        ("question,answer\nA?,1\n,2\n", "row 3: there is no question"),
        ("question,answer\nA?,1\nWho, and when?,Ada\n", "row 3: 'Ada' is under no heading"),
        ("question,answer,Answer\nA?,1,2\n", "given twice"),
        ('{"question": "A?"}\n{"question": "B', "line 2: this is not valid JSON"),
        ('{"question": "A?"}\n42\n', "line 2"),
        ('{"question": ["A?"]}', "where text is expected"),
        ("problem,answer,canary\nplain text?,x,c\n", "cannot be decrypted"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(SetupError, match=cause):
        load(text)
