"""The prompts, as templates. A variable that is not given is an error."""

import functools
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


@functools.cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent)
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, auto_reload=False)


def prompt(name: str, **variables: object) -> str:
    return _templates().get_template(f"{name}.md").render(variables).strip()
