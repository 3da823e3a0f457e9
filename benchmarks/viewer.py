"""How soon the viewer shows a run of a million events, and how smoothly that scrolls.

    python benchmarks/viewer.py [--events 1000000]

It needs Playwright, and Chromium on PATH. One run is a survey, in many small units, and the other a
discussion, in a single one. Each is a small scripted run whose events are repeated.
"""

import argparse
import contextlib
import functools
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import townhall

SCROLL = """async (frames) => {
  const gaps = [];
  for (let last = await new Promise(requestAnimationFrame); gaps.length < frames; ) {
    scrollBy(0, 50);
    gaps.push(-last + (last = await new Promise(requestAnimationFrame)));
  }
  return [gaps, document.querySelectorAll(".line").length];
}"""


def script(request):
    if request.schema:
        return {"themes": []}
    return (
        request.options[0] if request.options else f"I have thought it over {request.seed} times."
    )


def grow_run(study, out, events):
    """Run a small study, and repeat its events until the journal has `events` of them."""
    townhall.run(study, model=townhall.ScriptedModel(script), out=out, quiet=True)
    with contextlib.closing(sqlite3.connect(out / "run.db")) as db, db:
        db.execute("UPDATE units SET checksum = NULL")
        sql = "SELECT unit, count(*) FROM events GROUP BY unit ORDER BY 2 DESC"
        unit, size = db.execute(sql).fetchone()
        copy = "INSERT INTO events SELECT ?, sequence + ?, kind, {} FROM events "
        copy += "WHERE unit = ? AND sequence < ?"
        if study.kind == "discussion":
            rows = ((unit, number, unit, size) for number in range(size, events, size))
            db.executemany(copy.format("data"), rows)
            return
        (roster,) = db.execute("SELECT unit FROM events WHERE kind = 'Joined'").fetchone()
        for number in range(100, 100 + events // (size + 1)):
            joined = json.dumps(
                {"person": str(number), "name": "", "told": {"age": str(number % 70)}}
            )
            db.execute("INSERT INTO events VALUES (?, ?, 'Joined', ?)", (roster, number, joined))
            db.execute(
                copy.format(f"json_set(data, '$.person', '{number}')"), (number, 0, unit, size)
            )
            db.execute("INSERT INTO revision_units VALUES (1, ?, ?)", (number, number))


def measure(browser, folder):
    command = [sys.executable, "-m", "townhall", "view", folder]
    page, started = browser.new_page(), time.perf_counter()

    def timed(act, sign):
        started = time.perf_counter()
        act()
        page.wait_for_selector(sign, timeout=300_000)
        return f"{time.perf_counter() - started:.2f} s"

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = server.stdout.readline().decode()
            print(f"  the command starts: {time.perf_counter() - started:.2f} s")
            print("  first lines:", timed(lambda: page.goto(address, wait_until="commit"), ".line"))
            page.wait_for_selector(".facts :text('calls')")
            slider = page.get_by_label("Position")
            slider.wait_for()
            first = page.locator(".line").first.get_attribute("data-place")
            far = str(int(slider.get_attribute("max")) * 9 // 10)
            moved = f".line:first-child:not([data-place='{first}'])"
            print("  a jump to 90%:", timed(lambda: slider.fill(far), moved))
            gaps, held = page.evaluate(SCROLL, 900)
            print(
                f"  900 frames of 50 px: median {np.median(gaps):.1f} ms, 99th percentile "
                f"{np.percentile(gaps, 99):.1f} ms, {held} lines held"
            )
            why = page.get_by_role("button", name="Why?").last
            print("  why?:", timed(why.click, "dialog blockquote"))
            page.keyboard.press("Escape")
            page.get_by_label("Search").fill("zebra")
            search = functools.partial(page.keyboard.press, "Enter")
            print("  a search in vain:", timed(search, "[role=status]:has-text('No lines have')"))
            for name, sign in ("charts", ".bar"), ("people", ".cast a"):
                if (tab := page.get_by_role("link", name=name, exact=True)).count():
                    print(f"  {name}:", timed(tab.click, sign))
        finally:
            server.terminate()
            page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    events, people = parser.parse_args().events, [{"age": 30}, {"age": 40}]
    questions = [{"text": f"Question {number}?", "options": ["Yes", "No"]} for number in range(5)]
    studies = (
        townhall.Survey(people=people, questions=questions),
        townhall.Discussion(people=people, topic="Tea?", rounds=5),
    )
    with tempfile.TemporaryDirectory() as scratch:
        for study in studies:
            grow_run(study, Path(scratch, study.kind), events)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for study in studies:
                print(study.kind)
                measure(browser, Path(scratch, study.kind))


if __name__ == "__main__":
    main()
