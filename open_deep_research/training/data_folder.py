"""The folder that `odr train synthesize` writes and every later stage reads."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.core.files import write_atomic
from open_deep_research.core.settings import COMPACT_PROFILES, Profile, Settings
from open_deep_research.training.questions import FORMAT_VERSION, Question, Synthesized
from open_deep_research.training.rows import write_rows


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def questions(self) -> Path:
        return self.path / "questions.jsonl"

    @property
    def corpus(self) -> Path:
        return self.path / "corpus.jsonl"

    @property
    def texts(self) -> Path:
        return self.path / "pretraining.jsonl"

    def gold_traces(self, profile: Profile) -> Path:
        return self.path / f"traces-{profile}.jsonl"

    def teacher_traces(self, profile: Profile) -> Path:
        return self.path / f"teacher-{profile}.jsonl"

    def claim(self, origin: dict[str, Any]) -> None:
        """Record what the questions are made from, or refuse a folder that holds other data."""
        file, wanted = self.path / "origin.json", json.dumps({"format_version": FORMAT_VERSION} | origin).encode()
        if file.read_bytes() != wanted if file.is_file() else self.questions.exists() or self.corpus.exists():
            raise SetupError(f"{self.path} holds questions or a corpus from another source: choose another with -o")
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomic(file, wanted)

    def load_questions(self) -> list[Question]:
        from open_deep_research.training.question_file import read_questions

        questions = read_questions(self.questions)
        if not self.corpus.is_file():
            raise SetupError(f"There is no {self.corpus}, in which the questions are researched")
        return questions

    def save(self, made: Synthesized, settings: Settings, seed: int, tell: Callable[[str], None]) -> dict[str, int]:
        """Write the corpus, the questions and their training rows. Return the number of rows in each file."""
        from open_deep_research.training.episode import Episodes
        from open_deep_research.training.gold_traces import gold_traces
        from open_deep_research.training.pretraining_text import pretraining_texts

        self.path.mkdir(parents=True, exist_ok=True)
        texts = list(pretraining_texts(made.questions, made.corpus, seed))
        write_rows(self.corpus, made.corpus)
        write_rows(self.questions, made.questions)
        write_rows(self.texts, texts)
        sizes = {self.corpus: len(made.corpus), self.questions: len(made.questions), self.texts: len(texts)}
        for profile in COMPACT_PROFILES:
            tell(f"Playing the gold paths in the {profile} profile")
            episodes = Episodes(settings, self.corpus, profile)
            played = [gold_traces(episodes.start(question)) for question in made.questions]
            if missed := sum(not traces for traces in played):
                tell(f"{missed} of {len(played)} paths give no trace, because a search missed its evidence")
            write_rows(self.gold_traces(profile), (trace for traces in played for trace in traces))
            sizes[self.gold_traces(profile)] = sum(map(len, played))
        return {path.name: size for path, size in sizes.items()}
