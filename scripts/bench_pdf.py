"""Time of converting a long PDF, and whether sixteen threads at once give the same text as one.

.venv/bin/python scripts/bench_pdf.py FILE
"""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pypdfium2

from open_deep_research import MarkdownConverter
from open_deep_research.documents.backends import MediaBackends


def timed(data, **options):
    started = time.perf_counter()
    text = MarkdownConverter(**options).convert_bytes(data).text_content
    return text, time.perf_counter() - started


def repeated(data, times):
    original, longer = pypdfium2.PdfDocument(data), pypdfium2.PdfDocument.new()
    for _ in range(times):
        longer.import_pages(original)
    longer.save(file := io.BytesIO())
    return file.getvalue()


if __name__ == "__main__":
    data = Path(sys.argv[1]).read_bytes()
    text, seconds = timed(data)
    print(f"{len(pypdfium2.PdfDocument(data))} pages in {seconds:.2f} s")
    # Without OCR, which would read the covers that end up in the middle.
    once, tenfold = (timed(repeated(data, times), senses=MediaBackends(ocr=None))[1] for times in (1, 10))
    print(f"Ten times the pages take {tenfold / once:.1f} times as long")
    with ThreadPoolExecutor(16) as pool:
        print("Sixteen threads give the same text:", all(each == text for each, _ in pool.map(timed, [data] * 16)))
