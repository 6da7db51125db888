"""What the manager's code works out is evidence only with the sources of its inputs."""

import io
import json
import random
import re
import zipfile

import openpyxl
import pypdfium2
import pytest

import open_deep_research as odr
from open_deep_research.exports.files import render
from tests.support import scenes
from tests.support.model_server import call, code
from tests.support.scenes import page

OFFER = re.compile(r"To cite this result: (\[@\w+\])")
NO_SOURCE = "in no source and not in the question"


def script(server, *steps, says, answer):
    """The manager runs the steps, and the writer cites the last result that it is offered."""

    def writer(prompt):
        return f"{says} {''.join(OFFER.findall(prompt.last)[-1:])}.\nFINAL ANSWER: {answer}"

    server.script(manager=[*map(code, steps), code("final_answer('Done.')")], writer=writer, check="1: unchecked | no")


def ask(server, question="How many are there together?", **settings):
    return odr.ask(question, **server.settings(**settings))


def computed(result):
    return [citation for citation in result.citations if citation.url.startswith("code:")]


def inputs_of(result):
    [computation] = computed(result)
    return [result.citations[number - 1] for number in computation.inputs]


def recheck(result):
    return json.loads(scenes.odr("runs", "recheck", result.run_id, "--json", "--allow-host", "127.0.0.1").stdout)


def register(number, ships=3):
    rows = "".join(f"<tr><td>Ship {number}-{n}</td><td>{100 + n}</td></tr>" for n in range(ships))
    table = f"<table><tr><th>Name</th><th>Tons</th></tr>{rows}</table>"
    return page(*scenes.filler(4), table, title=f"Register {number}")


def save_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [("Ship", "Tons"), *((f"Ship {n}", 100 + n) for n in range(rows))]:
        book.active.append(row)
    book.save(path)
    return path


@pytest.fixture
def towers(server, site):
    """A researcher reads two pages, and cites a height from each."""
    north = site.add("/north", page("The north tower is 1,417 metres above the sea.", title="North"))
    south = site.add("/south", page("The south tower cost 2.5 million, and stands at 283 metres.", title="South"))
    server.script(
        researcher=[
            [call("visit_page", url=north), call("visit_page", url=south)],
            lambda p: call("final_answer", answer=f"North=1417 {p.label('1,417')}. South=283 {p.label('283 m')}."),
        ]
    )
    server.before = lambda p: p.task.startswith("Try to refute") and call("final_answer", answer="STANDS")
    return north, south


@pytest.mark.parametrize(
    ("steps", "answer"),
    [
        (["print(1234 + 5678)"], 6912),
        (["print(300 + 5000 + 8)"], 5308),
        (["sizes = {'a': 1234, 'b': 5678}", "total = sum(sizes.values())", "print(total)"], 6912),
        (["def size():\n    return 1234", "print(size() * 2)"], 2468),
        (["rows = []", "rows.append(1234)", "print(rows[0] * 2)"], 2468),
        (["print(sum(map(int, '1234;5678'.split(';'))))"], 6912),
        (["open('a.txt', 'w').write('1234')\nNone", "print(int(open('a.txt').read()) * 2)"], 2468),
        (["open('a.txt', 'w').write('1234')\nNone", "print(int(read_source('a.txt')) * 2)"], 2468),
        (["print(1234 * 2)", "print(2468 + 1)"], 2469),
        (["print(len(['Mercury', 'Venus', 'Mars']))"], 3),
    ],
)
def test_a_sum_from_memory_is_flagged_and_not_cited(server, steps, answer):
    script(server, *steps, says=f"There are {answer}", answer=answer)
    result = ask(server)
    assert result.citations == []
    assert any(NO_SOURCE in warning for warning in result.warnings)
    assert NO_SOURCE in server.seen_by("manager")[len(steps)].last


def test_one_recalled_input_among_sourced_ones_is_named(server, towers):
    script(server, "print(search_agent('Heights'))", "print(1417 + 283 + 956)", says="It is 2,656", answer=2656)
    result = ask(server)
    assert computed(result) == []
    assert any(f"{NO_SOURCE} (956)" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "last", ["print(len(rows) + 956)", "rows.append(956)\nprint(sum(rows))", "print(len(rows), 'of 956')"]
)
def test_reading_a_source_does_not_excuse_a_recalled_figure(server, site, last):
    url = site.add("/1", register(1))
    script(server, f"rows = [int(r[1]) for r in read_source({url!r}, True)[0][1:]]", last, says="So", answer="so")
    assert any("(956)" in warning for warning in ask(server).warnings)


def test_a_guess_that_the_answer_does_not_use_is_no_matter(server, towers):
    steps = "guess = 956\nprint(guess * 3)", "print(search_agent('Heights'))", "print(1417 + 283)"
    script(server, *steps, says="It is 1,700", answer=1700)
    result = ask(server)
    assert result.warnings == []
    assert computed(result)[0].code == "print(1417 + 283)"


@pytest.mark.parametrize(
    "steps",
    [
        ["north, south = 1417, 283", "print(f'{(north + south) / 0.3048:.1f} feet')"],
        ["print(2_500_000 / 1417)"],
        ["print(1417 / 283)", "print(round(5.01 * 100))"],
        ["import re\nprint(sum(map(int, re.findall(r'=(\\d+)', report))))"],
        ["final_answer(1417 - 283)"],
    ],
)
def test_figures_from_a_report_are_traced_to_their_passages(server, towers, steps):
    script(server, "report = search_agent('Heights')", *steps, says="That is the result", answer="some")
    result = ask(server)
    assert sorted(each.url for each in inputs_of(result)) == sorted(towers)
    assert any("1,417 metres" in each.quote for each in inputs_of(result))
    assert result.warnings == []


def test_a_researchers_own_figure_is_no_source(server):
    server.script(researcher=call("final_answer", answer="Surely Height=956."))
    steps = "report = search_agent('Height')", "print(int(report.split('=')[1][:3]) * 2)"
    script(server, *steps, says="It is 1912", answer=1912)
    result = ask(server)
    assert result.citations == []
    assert any("(956)" in warning for warning in result.warnings)


def test_the_questions_figures_need_no_source(server):
    script(server, "print(240 * 0.15)", says="It is 36", answer=36)
    result = ask(server, "What is 15% of 240?")
    assert inputs_of(result) == []
    assert result.warnings == []


@pytest.mark.parametrize(
    "steps",
    [
        ["final_answer('The total is 4,321 metres.')"],
        ["final_answer('The total is 4' + '321.')"],
        ["text = 'The total is 4321.'", "final_answer(text.strip())"],
        ["total = 4321\nprint(total)"],
        ["final_answer({'total': 4321})"],
    ],
)
def test_a_figure_that_was_only_typed_is_never_evidence(server, towers, steps):
    script(server, "print(search_agent('Heights'))", *steps, says="The total is 4321", answer=4321)
    assert computed(ask(server)) == []
    assert not OFFER.search(server.seen_by("writer")[0].last)


def test_only_the_computed_figure_of_a_final_answer_reaches_the_verifier(server, towers):
    last = "total = 1417 + 283  # 4321\nfinal_answer(f'{total} metres, 4321 steps, 8 765 bricks.')"
    script(server, "print(search_agent('Heights'))", last, says="They reach 1700 metres", answer=1700)
    result = ask(server, effort="deep")
    assert computed(result)[0].quote == "1700"
    assert "1417 + 283" in server.seen_by("check")[0].text
    assert "4321" not in server.seen_by("check")[0].text
    assert result.claims[0].citations == [1, 2, 3]


def test_pages_that_code_counts_are_cited_rechecked_and_exported(server, site):
    urls = [site.add(f"/{number}", register(number)) for number in range(5)]
    steps = [
        f"def ships(url):\n    return read_source(url, tables=True)[0][1:]\nunused = read_source({urls[4]!r})",
        f"rows = []\nfor url in {urls[:4]}:\n    rows += ships(url)",
        "print(len([row for row in rows if int(row[1]) < 150]))",
    ]
    script(server, *steps, says="The registers list 12 ships", answer=12)
    result = ask(server)
    assert [each.url for each in inputs_of(result)] == urls[:4]
    assert odr.replay(result.run_id).citations == result.citations
    assert recheck(result) == []

    site.add("/2", register(2, ships=4))
    [changed] = recheck(result)
    assert (changed["url"], changed["status"]) == (urls[2], "changed")
    assert "Ship 2-3" in changed["now"]
    assert changed["claims"] == ["The registers list 12 ships."]

    texts = {kind: render(result, kind).decode() for kind in ("md", "html", "json", "bib")}
    texts["docx"] = zipfile.ZipFile(io.BytesIO(render(result, "docx"))).read("word/document.xml").decode()
    texts["pdf"] = pypdfium2.PdfDocument(render(result, "pdf"))[0].get_textpage().get_text_range()
    assert [kind for kind, text in texts.items() if "rows += ships(url)" not in text] == []
    assert "This code worked out [1] from [2][3][4][5]." in texts["md"]


def test_a_workbook_that_code_opens_is_cited_and_rechecked(server, tmp_path):
    files = [save_workbook(tmp_path / "fleet.xlsx", 137), save_workbook(tmp_path / "other.xlsx", 5)]
    steps = (
        "import glob, openpyxl\nsheet = openpyxl.load_workbook(glob.glob('f*')[0]).active",
        "print(sheet.max_row - 1)",
    )
    script(server, *steps, says="It lists 137 ships", answer=137)
    result = ask(server, files=files)
    assert [each.url for each in inputs_of(result)] == [files[0].as_uri()]
    save_workbook(files[0], 138)
    assert [each["status"] for each in recheck(result)] == ["changed"]


def test_a_download_and_a_users_tool_are_inputs(server, site):
    def fee() -> int:
        """Give the fee for one ship."""
        return 17

    url = site.add("/ships.csv", "name\nAda\nBea\nCyd\n")
    server.script(researcher=[call("download_file", url=url), call("final_answer", answer="It is in ships.csv.")])
    steps = "print(search_agent('Get it'))", "final_answer((len(open('ships.csv').readlines()) - 1) * fee())"
    script(server, *steps, says="They pay 51", answer=51)
    assert {each.url for each in inputs_of(ask(server, tools=[fee]))} == {url, "tool:fee"}


def test_a_solo_agents_code_cites_its_inputs(server, towers):
    visits = [call("visit_page", url=url) for url in towers]
    adding = call("run_python", code="print(1417 + 283)")
    server.script(
        researcher=[visits, adding, lambda p: call("final_answer", answer=f"1700 {OFFER.search(p.last)[1]}")],
        writer="FINAL ANSWER: 1700",
    )
    assert sorted(each.url for each in inputs_of(ask(server, solo=True))) == sorted(towers)


def test_long_output_from_many_pages_can_be_cited_anywhere(server, site):
    urls = [site.add(f"/{number}", register(number, ships=20)) for number in range(15)]
    script(
        server,
        f"for url in {urls}:\n    for row in read_source(url, tables=True)[0][1:]: print(*row)",
        says="",
        answer="",
    )

    def writer(prompt):
        label = re.findall(r"(\[@\w+\]) from “", prompt.last)[-1]
        return f"Ship 14-19 has 119 tons {label}.\nFINAL ANSWER: 119"

    server.script(writer=writer)
    result = ask(server)
    assert "Ship 14-19 119" in computed(result)[0].quote
    assert [each.url for each in inputs_of(result)] == urls
    assert result.warnings == []


def test_a_follow_up_keeps_the_inputs_of_a_result_that_it_builds_on(server, towers):
    script(server, "print(search_agent('Heights'))", "print(1417 + 283)", says="It is 1700", answer=1700)
    first = ask(server)
    script(server, "print(1700 * 2)", says="Twice that is 3400", answer=3400)
    result = ask(server, "And twice that?", follows=first.run_id)
    assert sorted(each.url for each in inputs_of(result)) == sorted(towers)
    assert computed(result)[0].code == "print(1417 + 283)\nprint(1700 * 2)"


@pytest.mark.parametrize("seed", range(8))
def test_a_recalled_figure_spoils_just_the_results_that_it_flows_into(server, seed):
    chance = random.Random(seed)
    steps, is_recalled = ["v0 = 317", "v1 = 419", "v2 = 7723"], [False, False, True]
    forms = [
        "{new} = {a} + {b}",
        "{new} = 0\nfor each in ({a}, {b}):\n    {new} += each",
        "def add():\n    return {a} + {b}\n{new} = add()",
        "box = dict()\nbox['a'] = {a}\nbox.update(b={b})\n{new} = sum(box.values())",
    ]
    for number in range(3, 6):
        a, b = chance.sample(range(number), 2)
        steps.append(chance.choice(forms).format(new=f"v{number}", a=f"v{a}", b=f"v{b}") + f"\nprint(v{number})")
        is_recalled.append(is_recalled[a] or is_recalled[b])
    script(server, "\n".join(steps[:3]), *steps[3:], says="Done", answer="done")
    ask(server, "What can be made of 317 and 419?")
    assert [not OFFER.search(prompt.last) for prompt in server.seen_by("manager")[2:5]] == is_recalled[3:]


ORDINARY_CODE = [
    "import pandas as pd\npd.set_option('display.width', 250)\ndf = pd.read_excel('fleet.xlsx')\nprint(df.head(25))",
    "print('=' * 70)\nprint(f'Mean: {df.Tons.mean():>14.3f}', 'Share: %5.2f' % (df.Tons.max() / df.Tons.sum() * 100))",
    "print(df[df['Tons'].between(115, 135)].shape[0])",
    "print(f'Ships over 125 tons: {(df.Tons > 125).sum()}')",
    "print(df.Tons.quantile(0.75), df.sample(15, random_state=42).Tons.sum())",
    "import re\ntext = read_source('fleet.xlsx')\nprint(len(re.findall(r'\\|(1[0-9]{2}|\\d{3,15})\\|', text[:15000])))",
    "at = text.find('Ship 17')\nprint(text[at - 150 : at + 350])",
    "start = max(0, text.find('Ship 21') - 150)\nprint(text[start:start + 250])",
    "for number, line in enumerate(text.splitlines()):\n    if 15 < number < 19:\n        print(number, line)",
    "print(text.encode('utf-16').decode('utf-16').count('Ship 3'), len(text.encode('ISO-8859-1', 'replace')))",
    "import matplotlib.pyplot as plt\nplt.figure(figsize=(14, 4.5))\nplt.hist(df.Tons, 15)\nprint(df.Tons.std())\n"
    "plt.savefig('tons 1.png', dpi=150)",
    "final_answer(df.sort_values('Tons').Ship.iloc[-1])",
]


def test_the_numbers_that_ordinary_code_needs_are_not_taken_for_facts(server, tmp_path):
    script(server, *ORDINARY_CODE, says="It is Ship 39", answer="Ship 39")
    result = ask(server, files=[save_workbook(tmp_path / "fleet.xlsx", 40)], max_steps=20)
    replies = [prompt.last[-150:] for prompt in server.seen_by("manager")[1:]]
    assert [reply for reply in replies if not OFFER.search(reply)] == []
    assert computed(result)[0].quote == "Ship 39"


def test_numbers_of_any_size_do_not_end_the_run(server):
    script(server, f"print(len('1e999 {'9' * 50}') + 1e308 + 0x{'f' * 5000} % 7)", says="So", answer="so")
    assert ask(server).answer == "so"


@pytest.mark.parametrize(
    ("printing", "kept"),
    [
        ("print('The sum is', total, 'and the director resigned')", "The sum is 1700"),
        ("print(f'Sum: {total} metres, so the director resigned.')", "Sum: 1700 metres,"),
        ("print(str(total) + '. The director resigned in May.')", "1700"),
        ("print('The director resigned in May.')\nprint(total, 'square metres')", "1700 square metres"),
        ("for each in [total]:\n    print(each, 'and the director resigned')", "1700"),
        ("print(total)\nif total > 1417:\n    print('The sum is larger')", "1700\nThe sum is larger"),
    ],
)
def test_a_remark_that_is_printed_beside_a_result_is_no_evidence(server, towers, printing, kept):
    script(server, "print(search_agent('Heights'))", f"total = 1417 + 283\n{printing}", says="It is 1700", answer=1700)
    result = ask(server, effort="deep")
    assert computed(result)[0].quote in kept
    assert f"\n{kept}\n" in server.seen_by("check")[0].last
    assert "resigned" not in server.seen_by("check")[0].last
    assert "were typed, and prove nothing" in server.seen_by("check")[0].last


def test_an_address_that_was_typed_into_code_does_not_count_as_seen(server, towers):
    steps = "print(search_agent('Heights'))", "print('https://made-up.example/sum', 1417 + 283)"
    script(server, *steps, says="It is 1700, says https://made-up.example/sum today", answer=1700)
    result = ask(server)
    assert computed(result)
    assert "made-up" not in result.explanation
