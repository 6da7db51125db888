"""Time and peak memory of converting a ten-column xlsx sheet, at one size and at ten times that size.

python scripts/bench_sheets.py [--rows 100000]

Each conversion runs in a fresh process, imports included. Exits with 1 if a goal is missed.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

GOAL_SECONDS, GOAL_MEGABYTES, GOAL_GROWTH = 4, 400, 12
MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WORDS = 1000


def write_workbook(path: Path, rows: int) -> None:
    """As Excel saves it: an id, a unique name, three categories, a date, two counts and two decimals."""
    chance = random.Random(0)
    parts = {"worksheet": "worksheets/sheet1.xml", "sharedStrings": "sharedStrings.xml", "styles": "styles.xml"}
    links = "".join(
        f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for kind, to in parts.items()
    )
    strings = [f"category {number}" for number in range(WORDS)] + [f"customer {number}" for number in range(rows)]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook {MAIN} xmlns:r="{RELATIONS}"><sheets><sheet name="Data" r:id="worksheet"/></sheets></workbook>',
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr(
            "xl/styles.xml", f'<styleSheet {MAIN}><cellXfs><xf/><xf numFmtId="14"/></cellXfs></styleSheet>'
        )
        archive.writestr(
            "xl/sharedStrings.xml", f"<sst {MAIN}>{''.join(f'<si><t>{s}</t></si>' for s in strings)}</sst>"
        )
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(f"<worksheet {MAIN}><sheetData>".encode())
            for row in range(1, rows + 1):
                cells = [
                    ("", row),
                    (' t="s"', WORDS + row - 1),
                    *((' t="s"', chance.randrange(WORDS)) for _ in range(3)),
                    (' s="1"', chance.randrange(40_000, 46_000)),
                    *(("", chance.randrange(10_000)) for _ in range(2)),
                    *(("", round(chance.uniform(0, 1000), 2)) for _ in range(2)),
                ]
                xml = "".join(f'<c r="{chr(65 + at)}{row}"{kind}><v>{v}</v></c>' for at, (kind, v) in enumerate(cells))
                sheet.write(f'<row r="{row}">{xml}</row>'.encode())
            sheet.write(b"</sheetData></worksheet>")


def convert(path: Path) -> dict[str, float]:
    start = time.perf_counter()
    from open_deep_research import MarkdownConverter

    text = MarkdownConverter().convert(path).text_content
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    return {
        "rows": text.count("|customer "),
        "seconds": round(seconds, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "megabytes": round(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)),
    }


def measure(rows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        write_workbook(path := Path(folder, "big.xlsx"), rows)
        result: dict[str, float] = json.loads(subprocess.check_output([sys.executable, __file__, "--convert", path]))
    print(json.dumps(result))
    if result["rows"] != rows:
        sys.exit(f"The text has {result['rows']:,} of the {rows:,} rows.")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000, help="the larger size")
    parser.add_argument("--convert", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.convert:
        print(json.dumps(convert(args.convert)))
        return
    small, large = measure(args.rows // 10), measure(args.rows)
    growth, scale = large["seconds"] / small["seconds"], max(args.rows / 100_000, 1)
    met = large["seconds"] <= GOAL_SECONDS * scale and large["megabytes"] <= GOAL_MEGABYTES * scale
    met = met and growth <= GOAL_GROWTH
    print(json.dumps({"growth": round(growth, 1), "goals_met": met}))
    sys.exit(not met)


if __name__ == "__main__":
    main()
