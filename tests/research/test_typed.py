"""Typed answers, with a scripted model: this shows the machinery, not accuracy."""

import datetime
import json
import random
from pathlib import Path
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from open_deep_research import SetupError, ask, replay
from open_deep_research.cli.main import main
from open_deep_research.core.answer_schema import AnswerSchema
from open_deep_research.research.writer.typed_forms import as_date, as_number
from open_deep_research.research.writer.typed_values import tree_of, values_in
from tests.support import tables
from tests.support.model_server import call
from tests.support.scenes import QUESTION, script_lookup

[NAME] = tables.names(1)
ABOUT = f"Describe the {NAME} lighthouse."
UNKNOWN = {"value": None, "reason": "No source names one."}


class Keeper(BaseModel):
    name: str
    born: int | None


class Lighthouse(BaseModel):
    kind: Literal["lighthouse"]
    built: int = Field(description="The year")
    lamp: Literal["White", "Red"]
    automated: datetime.date
    architect: str | None
    keepers: list[Keeper]


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


@pytest.fixture
def options(server, tmp_path):
    server.script(check=tables.all_supported)
    return server.settings(docs=tables.write_register(tmp_path / "register", 1), effort="quick")


def script(server, reply):
    server.script(form=lambda prompt: json.dumps(reply(lambda fact: tables.cell(prompt, NAME, fact))))


def test_a_pydantic_model_gets_valid_data_with_evidence_beside_it(server, options):
    script(
        server,
        lambda cell: (
            {fact: cell(fact) for fact in ("built", "lamp", "automated")}
            | {"architect": UNKNOWN, "keepers": [{"name": cell("keeper"), "born": "unknown"}], "extra": 1}
        ),
    )
    result = ask(ABOUT, schema=Lighthouse, **options)
    assert Lighthouse.model_validate(result.data).automated == datetime.date(1980, 5, 4)
    assert (result.status, result.data["built"], result.data["lamp"]) == ("answered", 1700, "White")
    assert json.loads(result.answer) == result.data
    assert result.fields["/architect"].reason == "No source names one."
    assert result.fields["/keepers/0/born"].status == "unknown"
    assert "Ann" in result.citations[result.fields["/keepers/0/name"].citations[0] - 1].quote
    assert replay(result.run_id).data == result.data


def test_after_a_team_has_researched_the_writer_fills_in_the_schema(server, site):
    script_lookup(server, site)
    server.script(form=lambda p: json.dumps({"metres": f"41 {p.label('41 metres')}"}), check=tables.all_supported)
    result = ask(QUESTION, schema=record(metres={"type": "number", "description": "To the top"}), **server.settings())
    assert (result.data, result.fields["/metres"].status) == ({"metres": 41}, "supported")
    assert "metres: To the top" in server.seen_by("manager")[0].task
    assert not server.seen_by("writer")


def test_a_required_unknown_is_never_made_up_and_nothing_found_is_lost(server, options):
    script(server, lambda cell: {"built": cell("built"), "cost": UNKNOWN})
    members = {"built": {"type": "integer"}, "cost": {"type": "number"}}
    result = ask(ABOUT, schema=record(["built", "cost"], **members), **options)
    assert (result.status, result.data) == ("partial", None)
    assert json.loads(result.answer) == {"built": 1700, "cost": None}
    assert "/cost" in result.warnings[0]
    assert ask(ABOUT, schema=record(["built"], **members), **options).data == {"built": 1700}


def test_an_item_that_lacks_a_required_value_is_left_out(server, options):
    script(server, lambda cell: {"answer": [{"year": UNKNOWN, "who": cell("keeper")}, {"year": cell("built")}]})
    schema = {"type": "array", "items": record(["year"], year={"type": "integer"}, who={"type": "string"})}
    result = ask(ABOUT, schema=schema, **options)
    assert (result.status, result.data, result.fields["/0/year"].status) == ("partial", [{"year": 1700}], "supported")
    assert "Ann" in result.warnings[0]


def test_bare_values_are_attributed_and_a_misfit_is_sent_back(server, options):
    server.script(form=["It was 1700.", '{"built": 1700, "cost": 987}'])
    result = ask(ABOUT, schema=record(built={"type": "integer"}, cost={"type": ["number", "null"]}), **options)
    assert result.data == {"built": 1700, "cost": None}
    assert result.citations[0].attributed
    server.script(form=['{"built": "long ago"}', '{"built": 1700}'])
    assert ask(ABOUT, schema=record(built={"type": "integer"}), **options).data == {"built": 1700}
    assert "long ago" in server.seen_by("form")[-1].task


def test_a_guided_model_is_bound_to_a_schema_that_allows_null(server, options):
    script(server, lambda cell: {"built": cell("built")})
    result = ask(ABOUT, schema=record(["built"], built={"type": "integer"}), guided="on", rerank=False, **options)
    assert result.data == {"built": 1700}
    bound = server.seen_by("form")[0].schema["properties"]["built"]["properties"]["value"]
    jsonschema.validate(None, bound)


def test_with_no_key_each_value_is_a_question_for_the_embedded_reader(options):
    schema = record(built={"type": "integer", "description": "When was it built?"}, wrecks={"type": "array"})
    assert ask(ABOUT, schema=schema, docs=options["docs"], rerank=False).data == {"built": 1700, "wrecks": []}


def test_a_batch_keeps_each_answers_data(server, options, tmp_path):
    script(server, lambda cell: {"built": cell("built")})
    (tmp_path / "q.jsonl").write_text(json.dumps({"question": ABOUT}))
    (tmp_path / "s.json").write_text(json.dumps(record(built={"type": "integer"})), encoding="utf-16")
    flags = ["batch", str(tmp_path / "q.jsonl"), "--effort=quick", f"--docs={options['docs']}", *server.flags()]
    assert main([*flags, "--schema", str(tmp_path / "s.json")]) == 0
    row = json.loads(Path("output/batch/q.jsonl").read_text())
    assert (row["data"], row["fields"]["/built"]["citations"]) == ({"built": 1700}, [1])
    assert main(flags) == 2


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"built": "int"}, "a JSON Schema such as"),
        ({"type": "strng"}, r"at \$.type"),
        (record(a={"$ref": "other.json"}), "under .defs"),
        (record(a={"$ref": "#/$defs/none"}), "does not have"),
        ({"$ref": "#"}, "without end"),
        ("missing.json", "cannot be read"),
    ],
)
def test_a_wrong_schema_is_refused(schema, message):
    with pytest.raises(SetupError, match=message):
        ask(ABOUT, schema=schema)


@pytest.mark.parametrize(
    ("text", "unit", "number"),
    [
        ("1,204", "", 1204),
        ("41 metres (135 ft)", "m", 41),
        ("41m", "m", 41),
        ("2 miles", "km", 3.219),
        ("1 hour 30 minutes", "minutes", 90),
        ("$2.5 billion", "million USD", 2500),
        ("250", "million USD", 250),
        ("-4 °C", "°C", -4),
        ("−12", "", -12),
        ("(1,577)", "", -1577),
        ("$(1,358 million)", "USD millions", -1358),
        ("($2.5) billion", "million USD", -2500),
        ("(4.5%)", "%", -4.5),
        ("(4.5)%", "%", -4.5),
        ("(1994)", "", 1994),
        ("(about 41)", "", 41),
        ("12%", "%", 12),
        ("3 million", "", 3e6),
        ("twelve", "", 12),
    ],
)
def test_an_amount_is_put_in_the_unit_asked_for(text, unit, number):
    assert as_number(text, unit) == number


@pytest.mark.parametrize(("text", "unit"), [("5 kg", "m"), ("€5", "USD"), ("10 to 20", ""), ("many", "")])
def test_an_amount_that_cannot_be_converted_is_refused(text, unit):
    with pytest.raises(ValueError, match="it "):
        as_number(text, unit)


def test_a_version_that_is_written_as_a_number_keeps_its_spelling():
    reply = json.loads('{"quote": "New in version 3.10.", "value": 3.10}')
    assert tree_of(AnswerSchema({"type": "string"}), reply).value == "3.10"


def test_a_date_is_no_more_exact_than_its_source():
    assert list(map(as_date, ["in 1902", "May 1902", "4 May 1902"])) == ["1902", "1902-05", "1902-05-04"]
    with pytest.raises(ValueError, match="more than one"):
        as_date("03/04/2020")


def test_any_reply_gives_only_values_that_the_schema_allows():
    chance, schema = random.Random(1), AnswerSchema(Lighthouse.model_json_schema())
    keys = [*Lighthouse.model_fields, "name", "born", "value", "labels", "reason"]

    def junk(depth):
        kind = chance.randrange(3) if depth else 0
        if kind == 0:
            return chance.choice([None, True, 7, 1.5, float("nan"), "", "red", "1902-05-04", "1902", "[@aaaaaaa]"])
        parts = [junk(depth - 1) for _ in range(chance.randrange(6))]
        return parts if kind == 1 else dict(zip(chance.sample(keys, len(parts)), parts, strict=True))

    for _ in range(300):
        tree = tree_of(schema, {key: junk(3) for key in Lighthouse.model_fields})
        assert all(each.value is not None or each.reason for each in values_in(tree))
        for name in ("built", "lamp", "automated"):
            assert tree[name].value is None or not schema.problem(tree[name].value, schema.root["properties"][name])


@pytest.mark.parametrize("effort", ["deep", "heavy"])
def test_the_higher_efforts_fill_in_the_schema_and_replay(server, site, effort):
    url = script_lookup(server, site)

    def attempt(prompt):
        if not prompt.turn:
            return call("visit_page", url=url)
        return call("final_answer", answer=f"It is 41 metres tall {prompt.label('41 metres')}.\nANSWER: 41")

    server.script(form=lambda p: json.dumps({"metres": f"41 {p.label('41 metres')}"}), check=tables.all_supported)
    if effort == "heavy":
        server.script(researcher=attempt)
    result = ask(QUESTION, schema=record(metres={"type": "number"}), **server.settings(effort=effort, attempts=2))
    assert (result.status, result.data, result.fields["/metres"].status) == ("answered", {"metres": 41}, "supported")
    assert result.attempts == (["41", "41"] if effort == "heavy" else [])
    assert replay(result.run_id).data == result.data


def test_the_agents_are_told_the_choices(server, site):
    script_lookup(server, site)
    server.script(form='{"lamp": null}')
    ask(QUESTION, schema=record(lamp={"enum": ["white", "red", None]}), **server.settings())
    assert "lamp (one of: white, red)" in server.seen_by("manager")[0].task


def test_an_aside_after_the_form_does_not_replace_it(server, options):
    server.script(form='{"built": 1700, "lamp": "white"}\nIf you doubt the colour, use {"lamp": null}.')
    schema = record(built={"type": "integer"}, lamp={"type": "string"})
    assert ask(ABOUT, schema=schema, **options).data == {"built": 1700, "lamp": "white"}


@pytest.mark.parametrize("ending", ["],}", ', {"na', "] // all\n}"])
def test_an_item_of_a_broken_reply_is_not_taken_for_the_whole(server, options, ending):
    whole = {"name": NAME, "keepers": [{"name": "Ann"}]}
    broken = json.dumps(whole).removesuffix("]}") + ending
    name = {"type": "string"}
    schema = record(name=name, keepers={"type": "array", "items": record(name=name)})
    for replies in ([broken, json.dumps(whole)], [f"{broken}\nMended: {json.dumps(whole)}", "No."]):
        server.script(form=replies)
        assert ask(ABOUT, schema=schema, **options).data == whole


def test_a_bare_value_in_other_words_than_the_source_is_sent_back_for_its_label(server, options):
    def labelled(prompt):
        return json.dumps({"crew": tables.cell(prompt, NAME, "automated") | {"value": "unstaffed"}})

    server.script(form=['{"crew": "Unstaffed"}', labelled])
    result = ask(ABOUT, schema=record(crew={"enum": ["staffed", "unstaffed"]}), **options)
    assert (result.data, result.citations[0].attributed) == ({"crew": "unstaffed"}, False)


def test_labels_for_a_whole_list_are_shared_out_among_its_items(server, options, tmp_path):
    towers = tables.names(5)

    def listed(prompt):
        labels = [tables.cell(prompt, name, "built")["labels"][0] for name in towers]
        return json.dumps({"years": {"labels": labels, "value": list(range(1700, 1705))}})

    server.script(form=listed)
    options |= {"docs": tables.write_register(tmp_path / "five", 5)}
    result = ask("Each lighthouse", schema=record(years={"type": "array", "items": {"type": "integer"}}), **options)
    cited = [[result.citations[n - 1].title for n in each.citations] for each in result.fields.values()]
    assert cited == [[f"{name} lighthouse"] for name in towers]


def test_only_the_required_unknowns_are_blamed_for_null_data(server, options):
    script(server, lambda cell: {"built": cell("built"), "architect": UNKNOWN, "work": {"cost": UNKNOWN}})
    work = record(["cost"], firm={"type": "string"}, cost={"type": "number"})
    schema = record(["work"], built={"type": "integer"}, architect={"type": ["string", "null"]}, work=work)
    assert "unknown (/work/cost)" in ask(ABOUT, schema=schema, **options).warnings[0]


@pytest.mark.parametrize("unit", ["million USD", "USD millions", "$m"])
@pytest.mark.parametrize("text", ["1,358", "$1,358 million", "1,358,000 thousand"])
def test_a_figure_is_given_in_the_scale_of_its_unit(text, unit):
    assert as_number(text, unit) == 1358
