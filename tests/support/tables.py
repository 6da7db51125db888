"""An invented register of lighthouses, and a scripted model that fills in forms from it."""

import itertools
import json
import re

COLUMNS = [
    "Built: In which year was it built?",
    "Height: How tall is it?",
    "Keeper: Who was its first keeper?",
    "Lamp: What colour is its lamp?",
    "Automated: When was it automated?",
]
_PLAN = [("Built", "number", ""), ("Height", "number", "m"), ("Keeper", "text", ""), ("Lamp", "text", "")]
_FACTS = {
    "built": r"was built in (\d+)",
    "height": r"is (\d+ (?:metres|feet)) tall",
    "keeper": r"first keeper was ([\w ]+)",
    "lamp": r"lamp is (\w+)",
    "automated": r"was automated on ([\w ]+)",
}
_SYLLABLES = ["bar", "cor", "dun", "fel", "gar", "hol", "kin", "lor", "mar", "nor", "pen", "ros", "tor", "wen", "yar"]


def names(count):
    return ["".join(parts).title() for parts in itertools.islice(itertools.product(_SYLLABLES, repeat=3), count)]


def row_of(number, name):
    """The right row. Every third tower's page gives its height in feet."""
    height = 30.48 if number % 3 == 2 else 20 + number
    keeper = f"Ann {name[::-1].title()}"
    return {"name": name, "Built": 1700 + number, "Height": height, "Keeper": keeper, "Lamp": "white"} | {
        "Automated": "1980-05-04"
    }


def text_of(number, name):
    row = row_of(number, name)
    height = "100 feet" if number % 3 == 2 else f"{row['Height']} metres"
    return (
        f"The {name} lighthouse was built in {row['Built']}. It is {height} tall. "
        f"Its first keeper was {row['Keeper']}. Its lamp is white. It was automated on 4 May 1980."
    )


def write_register(folder, count):
    folder.mkdir(exist_ok=True)
    for number, name in enumerate(names(count)):
        (folder / f"{name}.md").write_text(f"# {name} lighthouse\n\n{text_of(number, name)}\n")
    return folder


def subject_of(prompt):
    return re.search(r"Fill in the row for: (.+)", prompt.task)[1]


def cell(prompt, name, fact):
    """A value as the page words it, with its unit, as a careless model leaves it."""
    pieces = re.findall(r"\[@([a-z2-7]{7})\] ((?:(?!\[@[a-z2-7]{7}\] ).)*)", prompt.task, re.DOTALL)
    for label, text in pieces:
        if f"The {name} " in text and (found := re.search(_FACTS.get(fact.lower(), "$^"), text)):
            return {"quote": found[0], "labels": [label], "value": found[1]}
    return {"value": None, "reason": "The register does not say."}


def form(prompt):
    schema = prompt.schema or json.loads(re.search(r"^Schema: (.+)", prompt.task, re.MULTILINE)[1])
    return {column: cell(prompt, subject_of(prompt), column) for column in schema["properties"]}


def all_supported(prompt):
    if prompt.schema:
        return json.dumps({"evidence_states": "It does.", "verdict": "supported"})
    return "\n".join(f"{n}: supported | it says so" for n in re.findall(r"^Claim (\d+):", prompt.task, re.MULTILINE))


def script_table(server):
    plan = [{"name": name, "kind": kind, "unit": unit} for name, kind, unit in [*_PLAN, ("Automated", "date", "")]]
    server.script(
        columns=json.dumps({"columns": plan}),
        form=lambda prompt: f"Here it is:\n```json\n{json.dumps(form(prompt))}\n```",
        check=all_supported,
    )
