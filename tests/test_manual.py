"""The manual's commands parse, its links lead somewhere, and its examples do what they say."""

import argparse
import ast
import re
import shlex
import tomllib
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import open_deep_research as odr
from open_deep_research.cli.arguments import build_parser
from tests.support.model_server import call
from tests.support.reports import script_report
from tests.support.scenes import PROJECT, report

README, DOCS = PROJECT / "README.md", PROJECT / "docs"
PAGES = [README, PROJECT / "examples/README.md", *sorted(DOCS.glob("*.md"))]
LAUNCHERS = {"odr": [], "scripts/ask": ["ask"], "run.py": ["ask"], "run_gaia.py": ["gaia"]}
NOT_RUN_HERE = {
    "python.md",  # tests/test_python_api.py runs these.
    "archive.md",  # It opens an outside address.
    "training.md",  # tests/training runs `rollout`, which needs a data folder.
}


@cache
def tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def inline(path, *types):
    return [child for token in tokens(path) for child in token.children or [] if child.type in types]


def blocks(path, *languages):
    return [token.content for token in tokens(path) if token.type == "fence" and token.info in languages]


def commands_in(script):
    """The arguments that each of a shell script's commands would hand to `odr`."""
    for line in script.replace("\\\n", " ").splitlines():
        if not re.search(r"\bodr |scripts/ask |\brun\w*\.py ", line):
            continue
        lexer = shlex.shlex(line.removeprefix("$ "), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word.strip("();<>|&"):
                words.append(word)
                continue
            while words and re.fullmatch(r"\w+=.*|(\S*/)?python3?|time", words[0]):
                del words[0]
            if words and (launcher := words[0].removeprefix(".venv/bin/")) in LAUNCHERS:
                yield [*LAUNCHERS[launcher], *words[1:]]
            words = []


def links(path):
    """Each relative link's file and anchor."""
    for token in inline(path, "link_open", "image"):
        address = urlsplit(token.attrGet("href") or token.attrGet("src"))
        if not address.scheme:
            yield (path.parent / unquote(address.path)).resolve() if address.path else path, unquote(address.fragment)


def anchors(path):
    titles = [tokens(path)[at + 1].content for at, token in enumerate(tokens(path)) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def code_spans(*paths):
    return [token.content for path in paths for token in inline(path, "code_inline")]


def subcommands(parser):
    groups = [action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return groups[0] if groups else {}


def flags(parser):
    own = {flag for action in parser._actions for flag in action.option_strings}
    return own.union(*map(flags, subcommands(parser).values()))


def name_of(path):
    return path.relative_to(PROJECT).as_posix()


each_page = pytest.mark.parametrize("path", PAGES, ids=name_of)
COMMANDS = [
    pytest.param(arguments, id=f"{name_of(path)}: {' '.join(arguments)[:40]}")
    for path in PAGES
    for script in blocks(path, "sh", "bash", "console", "")
    for arguments in commands_in(script)
]
EXAMPLES = [(path.name, example) for path in PAGES for example in blocks(path, "python")]
RUNNABLE = [pytest.param(example, id=name) for name, example in EXAMPLES if name not in NOT_RUN_HERE]


def test_commands_are_found_however_a_script_spells_them():
    script = '$ A=1 python run_gaia.py --limit 2 \\\n --solo > log # odr no\ncat q | scripts/ask - && odr ask "a; b"'
    assert list(commands_in(script)) == [["gaia", "--limit", "2", "--solo"], ["ask", "-"], ["ask", "a; b"]]


@pytest.mark.parametrize("arguments", COMMANDS)
def test_a_command_parses(arguments):
    assert build_parser().parse_args(arguments).command


def test_every_flag_in_the_text_exists():
    # The benchmarks and the architecture name the flags of scripts.
    pages = [path for path in PAGES if path.name not in ("benchmarks.md", "architecture.md")]
    spans = [span for span in code_spans(*pages) if span.startswith(("--", "odr "))]
    assert {flag for span in spans for flag in re.findall(r"--[a-z][a-z-]*", span)} <= flags(build_parser())


@each_page
def test_links_and_anchors_resolve(path):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    linked = {target for target, _ in links(README)}
    assert [path.name for path in DOCS.glob("*.md") if path.resolve() not in linked] == []


def test_every_command_is_listed():
    commands = subcommands(build_parser())

    def listed(page, prefix):
        return {span.removeprefix(prefix).split(" ")[0] for span in code_spans(DOCS / page)}

    assert set(commands) <= listed("commands.md", "odr ")
    assert set(subcommands(commands["runs"])) <= listed("runs.md", "odr runs ")
    assert set(subcommands(commands["library"])) <= listed("library.md", "odr library ")


def test_every_public_name_is_listed():
    assert set(odr.__all__) <= {span.partition("(")[0] for span in code_spans(DOCS / "python.md")}


def test_every_extra_and_package_is_listed():
    extras = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(extras) - {"dev"} <= set(code_spans(DOCS / "commands.md"))
    packages = {path.parent.name for path in PROJECT.glob("open_deep_research/*/__init__.py")}
    assert packages <= set(code_spans(DOCS / "architecture.md"))


def test_the_example_env_has_every_key_that_search_reads():
    sources = "".join(path.read_text(encoding="utf-8") for path in PROJECT.glob("open_deep_research/search/**/*.py"))
    offered = re.findall(r"^(\w+)=$", (PROJECT / ".env.example").read_text(), re.MULTILINE)
    keys = set(re.findall(r'"([A-Z_]+_API_KEY)"', sources))
    assert keys
    assert keys <= set(offered)


@pytest.mark.parametrize(("name", "example"), EXAMPLES, ids=[name for name, _ in EXAMPLES])
def test_an_example_compiles_and_imports_only_public_names(name, example):
    compile(example, name, "exec")
    for node in ast.walk(ast.parse(example)):
        if isinstance(node, ast.ImportFrom) and node.module == odr.__name__:
            assert {alias.name for alias in node.names} <= set(odr.__all__)
    assert f"{odr.__name__}." not in example


@pytest.mark.parametrize("example", RUNNABLE)
def test_an_example_prints_what_it_says(example, request, monkeypatch, capsys):
    for folder in ("data", "examples"):
        Path(folder).symlink_to(PROJECT / folder)
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")
    if "model_id=" in example:
        server = request.getfixturevalue("server")
        script_report(server, request.getfixturevalue("site"), subtopics=["lighthouse"])
        server.script(
            researcher=lambda prompt: report(prompt) if prompt.turn else call("web_search", query="tower tall"),
            report=lambda prompt: f"The tower is 41 metres tall {prompt.label('41 metres')}.",
        )
        monkeypatch.setenv("ODR_API_BASE", f"{server.url}/v1")
        example = re.sub(r'"openai/[^"]+"', f'"openai/{server.name}"', example)
    exec(example, {})
    printed = capsys.readouterr().out
    assert [text for text in re.findall(r"# → (.+)", example) if text not in printed] == [], printed
