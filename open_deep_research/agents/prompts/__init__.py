"""The prompts, as templates. A variable that is not given is an error."""

import functools
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template


@functools.cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent)
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, auto_reload=False)


def prompt(name: str, **variables: object) -> str:
    return _templates().get_template(f"{name}.md").render(variables).strip()


def template_source(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8")


def render(source: str, **variables: object) -> str:
    """Fill in a template that a program may have edited."""
    return _compiled(source).render(variables).strip()


@functools.lru_cache(maxsize=8)
def _compiled(source: str) -> Template:
    return _templates().from_string(source)
