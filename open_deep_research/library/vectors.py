"""Searches by meaning. Vectors are keyed by model and text, so models never mix and a rename costs nothing."""

import heapq
import json
import sqlite3
import time
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from open_deep_research.core.errors import ModelError
from open_deep_research.library.index import DamagedIndexError, Index, embedded_text, note_at, token_of
from open_deep_research.library.queries import Where
from open_deep_research.models.embedding import Embedder

# Below this cosine, a note that shares no word with the query is noise.
_MIN_COSINE = 0.25
_KEYWORD_WEIGHT = 0.3
_BATCH = 64
_BLOCK = 2048
_REPORT_SECONDS = 3


class Vectors:
    """One model's vectors. Methods that take `db` run under the index's lock, which also guards the cache here."""

    def __init__(self, index: Index, embedder: Embedder, on_progress: Callable[[str], None]) -> None:
        self._index, self._embedder, self._on_progress = index, embedder, on_progress
        self._token = ""
        self._rows: NDArray[np.int64] = np.empty(0, np.int64)
        self._blocks: list[tuple[NDArray[np.int8], NDArray[np.float32]]] = []

    def embed(self, texts: list[str]) -> NDArray[np.int8]:
        """Embed texts, quantised to bytes: a quarter of the memory, for an error of about 0.001 in a cosine."""
        vectors = np.asarray(self._embedder.embed(texts), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError(f"{self._embedder.name} did not give one vector for each text")
        largest = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-12)
        quantised: NDArray[np.int8] = np.rint(vectors / largest * 127).astype(np.int8)
        return quantised

    def embed_missing(self, seconds: float = float("inf")) -> int:
        """Embed the notes that lack a vector, newest first and outside the lock. Return their number."""
        start = reported = time.monotonic()
        done = 0
        while time.monotonic() - start < seconds and (texts := self._index.use(self._next_batch, scan=False)):
            vectors = self.embed(list(texts.values()))
            self._index.use(partial(self._store, gists=list(texts), vectors=vectors), scan=False)
            done += len(texts)
            if time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                left = self._index.use(self.missing, scan=False)
                self._on_progress(f"Embedding notes: {done:,} done, {left:,} to go")
        return done

    def missing(self, db: sqlite3.Connection) -> int:
        """Count the notes that lack a vector of this model."""
        self._select_model(db)
        return int(db.execute("SELECT count(*) FROM notes WHERE vector IS NULL").fetchone()[0])

    def check_size(self, db: sqlite3.Connection, size: int) -> None:
        """Delete stored vectors of another size. They show that a server put another model behind the name."""
        name = self._embedder.name
        stored = db.execute("SELECT length(data) FROM vectors WHERE model = ? LIMIT 1", (name,)).fetchone()
        if stored and stored[0] != size:
            db.execute("DELETE FROM vectors WHERE model = ?", (name,))
            db.execute("UPDATE state SET model = '', token = hex(randomblob(8))")
        self._select_model(db)

    def fuse(
        self, db: sqlite3.Connection, query: NDArray[np.int8], keywords: dict[int, float], allowed: Where, most: int
    ) -> dict[int, float]:
        """Score rows by their cosine plus a share of their keyword score.

        Scores are added, not ranks, because only scores say how good a match is.
        """
        self.check_size(db, len(query))
        self._load(db, len(query))
        unit = query.astype(np.float32) / max(float(np.linalg.norm(query)), 1)
        # Not `@`, whose rounding depends on a row's place in its block.
        parts = [np.einsum("ij,j->i", block.astype(np.float32), unit) / norms for block, norms in self._blocks]
        cosines = np.concatenate(parts) if parts else np.empty(0, np.float32)

        def scored(pairs: Iterable[tuple[int, int]]) -> dict[int, float]:
            rows = np.array(list(pairs), np.int64).reshape(-1, 2)
            return dict(zip(rows[:, 0].tolist(), cosines[self._rows.searchsorted(rows[:, 1])].tolist(), strict=True))

        def notes_with(column: str, values: list[int]) -> Iterable[tuple[int, int]]:
            return db.execute(
                f"""SELECT notes.row, vector FROM json_each(?) AS wanted
                    CROSS JOIN notes ON notes.{column} = wanted.value WHERE vector IS NOT NULL AND {allowed.sql}""",
                (json.dumps(values), *allowed.values),
            )

        similar = np.flatnonzero(cosines >= _MIN_COSINE)
        nearest = self._rows[similar[np.argsort(-cosines[similar])[: most * 4]]]
        scores = scored(notes_with("vector", nearest.tolist()))
        if len(scores) < most and len(similar) > len(nearest):
            # The filter is narrow, so it is quicker to start from the notes that pass it.
            passing = f"SELECT row, vector FROM notes WHERE +vector IS NOT NULL AND {allowed.sql}"
            everything = scored(db.execute(passing, allowed.values))
            best = heapq.nlargest(most, everything, key=everything.__getitem__)
            scores |= {row: everything[row] for row in best if everything[row] >= _MIN_COSINE}
        scores |= scored(notes_with("row", list(keywords)))
        best_cosine, best_keywords = max(scores.values(), default=0), max(keywords.values(), default=1)
        for row, score in keywords.items():
            share = score / best_keywords
            # A note that is not embedded yet is taken to be as near as its words suggest.
            scores[row] = scores.get(row, best_cosine * share) + _KEYWORD_WEIGHT * share
        return scores

    def _select_model(self, db: sqlite3.Connection) -> None:
        """Point the notes at this model's vectors."""
        name = self._embedder.name
        if db.execute("SELECT model FROM state").fetchone() != (name,):
            db.execute("UPDATE state SET model = ?", (name,))
            db.execute(
                "UPDATE notes SET vector = (SELECT row FROM vectors WHERE model = ? AND gist = notes.gist)", (name,)
            )

    def _next_batch(self, db: sqlite3.Connection) -> dict[str, str]:
        self._select_model(db)
        waiting = db.execute("SELECT row, gist FROM notes WHERE vector IS NULL ORDER BY row DESC LIMIT ?", (_BATCH,))
        return {gist: embedded_text(note_at(db, row)) or "-" for row, gist in waiting.fetchall()}

    def _store(self, db: sqlite3.Connection, gists: list[str], vectors: NDArray[np.int8]) -> None:
        self.check_size(db, vectors.shape[1])
        for gist, vector in zip(gists, vectors, strict=True):
            key = (self._embedder.name, gist)
            db.execute("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", (*key, vector.tobytes()))
            db.execute(
                "UPDATE notes SET vector = (SELECT row FROM vectors WHERE model = ?1 AND gist = ?2) WHERE gist = ?2",
                key,
            )

    def _load(self, db: sqlite3.Connection, size: int) -> None:
        """Load the new vectors into memory. Until the index's token changes, vectors are only ever added."""
        if self._token != (token := token_of(db)):
            self._token, self._rows, self._blocks = token, self._rows[:0], []
        if self._blocks and (short := len(self._blocks[-1][0])) < _BLOCK // 8:
            self._rows, self._blocks = self._rows[:-short], self._blocks[:-1]
        last = int(self._rows[-1]) if len(self._rows) else 0
        new = db.execute(
            "SELECT row, data FROM vectors WHERE +model = ? AND row > ? ORDER BY row", (self._embedder.name, last)
        )
        while batch := new.fetchmany(_BLOCK):
            if any(not isinstance(data, bytes) or len(data) != size for _, data in batch):
                raise DamagedIndexError("a vector in the index is damaged")
            block = np.frombuffer(b"".join(data for _, data in batch), np.int8).reshape(-1, size)
            self._blocks.append((block, np.linalg.norm(block.astype(np.float32), axis=1).clip(1)))
            self._rows = np.append(self._rows, [row for row, _ in batch])
