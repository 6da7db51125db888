"""A server's run, packed for a Dask worker. Workers import this, so it needs neither the web nor the database."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from open_deep_research.core.budget import Budget
from open_deep_research.core.result import Result
from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.core.tab import UNLIMITED, Spend
from open_deep_research.evals.attempt import folder_of
from open_deep_research.evals.cluster_link import Link
from open_deep_research.evals.cluster_worker import Attachment, unpack
from open_deep_research.evals.transfer import RunUpdate, receive
from open_deep_research.research.resume import resume_with
from open_deep_research.research.run import check_request
from open_deep_research.runs.steering import Steering


@dataclass(frozen=True)
class ServerErrand:
    run: RunUpdate
    earlier: RunUpdate | None
    """The run that it follows up or revises."""
    files: list[Attachment]
    settings: dict[str, Any]
    plan: dict[str, Any] | None
    compartment: str
    """Names the group's own caches on the worker. It is empty for the default group."""
    limit: Spend

    def execute(self, scratch: Path, budget: Budget, link: Link) -> Result:
        own = load_settings()
        home = own.storage.cache / "groups" / Path(self.compartment).name if self.compartment else own.home
        settings = Settings.from_stored(
            self.settings | {"home": None},
            own,
            output_dir=scratch,
            home=home,
            files=unpack(self.files, scratch),
            # Neither the worker's library nor its MCP servers are the group's.
            library=False,
            mcp_servers=[],
        )
        for update in filter(None, (self.earlier, self.run)):
            receive(update, folder_of(settings, update.run_id))
        folder = folder_of(settings, self.run.run_id)
        check_request(folder.started().question, settings)
        link.follow(folder, is_known=True)
        link.steering = Steering(self.plan)
        if budget.tab and self.limit != UNLIMITED:
            budget.tab.open(self.limit, link.record)
        return resume_with(folder, settings, budget, link.on_event, steering=link.steering, home_settings=self.settings)
