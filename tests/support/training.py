"""A data folder of three pages, small enough to work its rewards out by hand."""

import json

from open_deep_research import Settings
from open_deep_research.cli.main import main
from open_deep_research.training.data_folder import DataFolder
from open_deep_research.training.questions import Hop, Question, Record, Synthesized

CORPUS = [
    Record(id="bridge", title="Oru Bridge", text="The Oru Bridge opened in 1902. Lena Holt built it."),
    Record(id="holt", title="Lena Holt", text="She was an engineer. She was born in Tarn."),
    Record(id="ask", title="Per Ask", text="He was a painter. She was born in Tarn. So says his diary."),
]
QUESTION = Question(
    task_id="q1",
    question="Where was the builder of the Oru Bridge born?",
    answer="Tarn",
    difficulty=2,
    evidence=[
        Hop(question="Who built it?", answer="Lena Holt", query="Oru", document="bridge", quote="Lena Holt built it."),
        Hop(
            question="Where was Lena Holt born?",
            answer="Tarn",
            query="Lena Holt",
            document="holt",
            quote="She was born in Tarn.",
        ),
    ],
)
SEARCHES = ["search: Oru", "search: Lena Holt"]


def data_folder(path, questions=(QUESTION,)):
    data = DataFolder(path)
    data.save(Synthesized(list(questions), CORPUS), Settings(), 0, lambda line: None)
    return data


def rows_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def train(*arguments):
    """Run `odr train` in this process, where torch is imported only once."""
    return main(["train", *map(str, arguments)])
