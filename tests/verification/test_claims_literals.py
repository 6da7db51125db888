import datetime
import random

import pytest

from open_deep_research.verification.literals import missing_literals

SAME = [
    ("It has 1,234 rooms.", "rooms: 1234"),
    ("It has 1234 rooms.", "1\u202f234 chambres"),
    ("It weighs 1,234.5 kg.", "Es wiegt 1.234,5 kg."),
    ("It has 1,234,567 users.", "12,34,567 users"),
    ("It has 12 rooms.", "Twelve rooms"),
    ("It has twelve rooms.", "12 rooms"),
    ("It has 12 rooms.", "a dozen rooms"),
    ("It has 12 rooms.", "zwölf Zimmer"),
    ("It has 25 rooms.", "二十五の部屋"),
    ("It has 342 rooms.", "three hundred and forty-two rooms"),
    ("It came 3rd.", "It came third."),
    ("It sold 1.2 million.", "1,200,000 copies"),
    ("It sold 1,200,000.", "1,2 Mio. Stück"),
    ("It sold 1.2 million.", "120万部"),
    ("It sold 1.2 million.", "1,234,567 copies"),
    ("It sold 500,000.", "half a million copies"),
    ("Japan has 125 million people.", "1億2500万人"),
    ("It cost £41 million.", "a £41m deal"),
    ("It is 41 metres tall.", "41m tall"),
    ("It cost $41 million.", "Costs, in millions\n|2020|41|"),
    ("It costs at least 3 million.", "3 to 5 million"),
    ("It has 1,234 rooms.", "１，２３４室"),
    ("It has 1234 rooms.", "١٢٣٤"),
    ("It is 5.5 miles.", "5½ miles"),
    ("The limit is 0.00001.", "limit=1e-05"),
    ("A share of 25% agreed.", "share: 0.25"),
    ("It costs $3.10.", "3.1 dollars"),
    ("It ended in 2020.", "the 2019–20 season"),
    ("It ended in 2020.", "It ended in 2020¹."),
    ("It opens at 10:00.", "10 am"),
    ("It opened on 3 March 2020.", "2020-03-03"),
    ("It opened on 2020-03-04.", "March 4th, 2020"),
    ("It opened on March 4, 2020.", "am 4. März 2020"),
    ("It opened on March 4, 2020.", "04.03.2020"),
    ("It opened on March 4, 2020.", "2020年3月4日"),
    ("It opened on March 4, 2020.", "4 de marzo de 2020"),
    ("It opened on March 4, 2020.", "News of 2020. It opened on Mar. 4."),
    ("It ended on 5 March 2020.", "3–5 March 2020"),
    ("It opened in March 2020.", "2020-03-04T10:00:00Z"),
    ("It opened in 2020.", "4 March 2020"),
    ("It grew in the 1990s.", "from 1993"),
    ("It came in Python 3.10.", "New in version 3.10."),
    ("It came in Python 3.11.", "Python 3.11.2"),
    ("The rate is 41.3%.", "41.27%"),
    ("The rate is 41.3%.", "Norway 41.27"),
    ("It had 15 rooms in 2020.", "year,rooms\n2020,15"),
    ("It is 2.5 times as fast.", "two and a half times"),
    ("The grid is 2*3.", "2 by 3"),
    ("| 1 | tomllib | 3.11 |", "tomllib is new in version 3.11"),
    ("The rate is 41%.", "41.27 percent"),
    ("It has about 1,200 rooms.", "1,234 rooms"),
    ("It has roughly 1,250 rooms.", "1,234 rooms"),
    ("It has over 40 rooms.", "47 rooms"),
    ("It has 40+ rooms.", "47 rooms"),
    ("It cost nearly $2 million.", "$1,940,000"),
    ("It rose from 80 to 100, by 20, or 25%.", "80 then 100"),
    ("Its 30, 45 and 11 rooms make 86.", "30, 45, 11"),
    ("Of 90 rooms 30 are free: 33%.", "30 of 90"),
    ("At 90 against 30 it is 3 times as large.", "30 and 90"),
    ("It ran for 41 years, from 1951 to 1992.", "1951–1992"),
    ("She said “it is *very* late”.", 'She said: "It is  very\n[late](https://example.org/a)."'),
    ('She said "it\'s late … go home".', "It’s late, my friends, so go home"),
    ('She said "[t]he door is [now] open".', "The door is open"),
    ('It is in "Tides: The Return".', "The Return is the sequel to Tides."),
    ("彼は「東京に行く」と言った。", "明日東京に行くつもりだ"),
    ("| Oslo | **709,037** | 2023 [3] |", "Oslo had 709 037 people in 2023."),
    ("It takes 1.5 hours.", "a 90-minute crossing"),
    ("It takes 90 minutes.", "It takes an hour and a half."),
    ("It takes 30 minutes.", "Half an hour is enough."),
    ("It takes 95 minutes.", "1 hour and 35 minutes"),
    ("It takes 2 hours 15 minutes.", "135 min"),
    ("It took 18 months.", "1.5 years"),
    ("It took 20 years.", "two decades"),
    ("It is 0.41 km long.", "410m long"),
    ("It is about 5 miles long.", "8.2 kilometres"),
    ("It is 1,000 feet high.", "305 metres"),
    ("It covers 250 hectares.", "2.5 km²"),
    ("It runs at 100 km/h.", "62 mph"),
    ("It weighs 2.5 tonnes.", "2,500 kg"),
    ("It boils at 212 °F.", "100°C"),
    ("It fell to -20 °C.", "a low of −4 °F"),
    ("It holds 64 KiB.", "65536 bytes"),
    ("It yields 1.2 GW.", "1,200 megawatts"),
    ("It rose by 25 basis points.", "up 0.25%"),
    ("It rose by 0.25 percentage points.", "25 bps"),
    ("It grew in fiscal 2017.", "FY17"),
    ("It grew in FY17.", "fiscal year 2017"),
    ("It grew in the third quarter of 1998.", "3Q98"),
    ("It closes at 3 pm.", "15:00"),
    ("It closes at 15:30.", "3:30 p.m."),
]
PROSE = [
    "It is one of the first of its kind.",
    "The two modules differ in three ways.",
    "3. Install it.",
    "- **2.** Install it, then (1) build and (2) run.",
    "Step 2: install it [12][@k3vq7ma].",
    "See [the page](https://example.org/2020/15) or https://example.org/77.",
    "It uses sha256 on x86, over an area in km².",
    'Open it with `open(path, "rb")`.',
    "The users' files aren't in the owners' folders.",
    "Millions of people may march on it.",
]
ALTERED = [
    ("It has 1,243 rooms.", "1,234 rooms", ["1,243"]),
    ("It has 1,200 rooms.", "1,234 rooms", ["1,200"]),
    ("It has 234 rooms.", "1,234 rooms", ["234"]),
    ("It has 1.2 rooms.", "1,234 rooms", ["1.2"]),
    ("It has about 1,500 rooms.", "1,234 rooms", ["1,500"]),
    ("It has over 1,300 rooms.", "1,234 rooms", ["1,300"]),
    ("It has nearly 1,200 rooms.", "1,234 rooms", ["1,200"]),
    ("It has thirteen rooms.", "twelve rooms", ["thirteen"]),
    ("It took five years.", "It took 3 years.", ["five"]),
    ("It sold 1.2 billion.", "1.2 million", ["1.2 billion"]),
    ("It sold 1.3 million.", "1,234,567", ["1.3 million"]),
    ("It cost $41m.", "$41", ["41m"]),
    ("The rate is 41.4%.", "41.27%", ["41.4%"]),
    ("The rate is 41.27%.", "41.3%", ["41.27%"]),
    ("The rate is 2%.", "2.4%", ["2%"]),
    ("It came in Python 3.1.", "New in version 3.10.", ["3.1"]),
    ("It came in 3.10.", "since 3.1", ["3.10"]),
    ("It came in 3.1.", "since 3.10", ["3.1"]),
    ("It came in 3.1.", "New in version 3.12.", ["3.1"]),
    ("It came in 3.11.4.", "Python 3.11.2", ["3.11.4"]),
    ("It opened on 4 March 2020.", "3 March 2020, with 4 rooms", ["4 March 2020"]),
    ("It opened on 3 May 2020.", "2020-03-03", ["3 May 2020"]),
    ("It opened on 3 March 2021.", "3 March 2020, and closed in 2021", ["3 March 2021"]),
    ("It opened in 2021.", "2020", ["2021"]),
    ("It opened around 2000.", "1850", ["2000"]),
    ("It rose from 80 to 100, by 30%.", "80 then 100", ["30%"]),
    ("It rose from 70 to 100, by 30.", "80 then 100", ["70", "30"]),
    ('She said "it is very late".', "It is rather late", ['"it is very late"']),
    ("She called it 'legal' then.", "It is illegal", ['"legal"']),
    ("She said “go home … it is late”.", "It is late, so go home", ['"go home ... it is late"']),
    ("彼は「大阪に行く」と言った。", "東京に行く", ['"大阪に行く"']),
    ("| Oslo | 709,073 | 2023 |", "Oslo had 709 037 people in 2023.", ["709,073"]),
    ("It has 77 rooms.", "[rooms](https://example.org/77)", ["77"]),
    ("It has 77 rooms.", "It has rooms.[77]", ["77"]),
    ("It grew 12.5% to 45.", "It grew to 45 by 21.5%.", ["12.5%"]),
    ("It takes 1.6 hours.", "90 minutes", ["1.6"]),
    ("It takes 91 minutes.", "1.5 hours", ["91"]),
    ("It takes 2 hours.", "90 minutes", ["2"]),
    ("It takes 2 hours 20 minutes.", "135 minutes", ["2", "20"]),
    ("It is 1.5 km long.", "1500 grams", ["1.5"]),
    ("It covers 2500 square metres.", "2.5 km", ["2500"]),
    ("It fell to -20 °C.", "68 °F", ["20"]),
    ("It grew in fiscal 2018.", "FY17", ["2018"]),
    ("It grew in FY18.", "fiscal 2017", ["18"]),
    ("It grew in 2017.", "17 rooms", ["2017"]),
]


@pytest.mark.parametrize(("claim", "evidence"), SAME)
def test_a_value_is_found_however_it_is_written(claim, evidence):
    assert missing_literals(claim, ["Other text.", evidence]) == []
    assert missing_literals(claim, ["Other text."]) != []


@pytest.mark.parametrize("claim", PROSE)
def test_ordinary_prose_holds_no_literal(claim):
    assert missing_literals(claim, ["There are 7 modules."]) == []


@pytest.mark.parametrize(("claim", "evidence", "missing"), ALTERED)
def test_an_altered_literal_is_named(claim, evidence, missing):
    assert missing_literals(claim, [evidence]) == missing


def test_a_quotation_cannot_be_pieced_together_from_two_texts():
    assert missing_literals('It says "red … door".', ["a red car", "a blue door"]) == ['"red ... door"']


def test_any_whole_number_matches_itself_and_not_its_neighbour():
    chance = random.Random(1)
    for _ in range(300):
        value = chance.randrange(11, 10 ** chance.randint(2, 12))
        marks = [chance.choice(["", ",", ".", " ", "'"]) for _ in range(2)]
        claim, same, other = (
            f"{v:,}".replace(",", m) for v, m in zip((value, value, value + 1), [*marks, marks[1]], strict=True)
        )
        assert missing_literals(f"We saw {claim} birds.", [f"birds: {same}"]) == []
        assert missing_literals(f"We saw {claim} birds.", [f"birds: {other}"]) == [claim]


def test_any_date_matches_itself_and_not_the_next_day():
    chance, forms = random.Random(2), ["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y", "%Y年%m月%d日"]
    for _ in range(300):
        day = datetime.date(1900, 1, 1) + datetime.timedelta(chance.randrange(50_000))
        claim, form = day.strftime(chance.choice(forms)), chance.choice(forms)
        assert missing_literals(f"On {claim} it rained.", [day.strftime(form)]) == []
        assert missing_literals(f"On {claim} it rained.", [(day + datetime.timedelta(1)).strftime(form)]) == [claim]


def test_any_text_is_evidence_for_its_own_literals():
    chance = random.Random(3)
    pieces = [
        *"0159.,-/ \"'“”%$e½²万İſ\0\n|",
        "000",
        "9" * 70,
        " million",
        "March ",
        "ſix ",
        "fİve ",
        "twenty ",
        "about ",
        "e999",
        " hours ",
        " km",
        "°F",
        "FY",
    ]
    for _ in range(2000):
        text = "x " + "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        assert missing_literals(text, [text]) == [], text
        missing_literals(text, [text[::-1]])
