"""Tells which runs belong to a batch."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from open_deep_research.core.errors import SetupError
from open_deep_research.core.storage import Storage
from open_deep_research.core.text import digest
from open_deep_research.evals.ledger import Ledger
from open_deep_research.evals.results import scan


def batch_id_of(results: Path) -> str:
    return digest(results.parent.name, results.name)


def batches_by_run(storage: Storage) -> dict[str, Path]:
    """Map the id of each run that a batch has started to that batch's results file."""
    batches: dict[str, Path] = {}
    for results in storage.batch_files():
        with suppress(OSError, SetupError):
            notes = results.with_suffix(".runs")
            status = (notes if notes.exists() else results).stat()
            batches |= dict.fromkeys(_run_ids(results.absolute(), (status.st_mtime_ns, status.st_size)), results)
    return batches


@lru_cache(maxsize=1024)
def _run_ids(results: Path, stamp: tuple[int, int]) -> list[str]:
    """Read the ledger's short notes. Results that were copied here without them name their runs too."""
    noted = [str(started.run_id) for started in Ledger(results).runs()]
    return noted or [str(row["run_id"]) for _, row in scan(results)]
