"""Traces runs of a million events and more, and opens each report.html in headless Chromium.

python -m benchmarks.report_page                  # exits 1 if a page is too large or too slow
python -m benchmarks.report_page --screenshot     # renews docs/images/report.png instead
"""

import argparse
import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright

from benchmarks.processes import ROOT, show, tilesim

MAX_MEGABYTES, MAX_SECONDS = 15, 3
RUNS = {  # few actors with long tracks, then many with short ones
    "cnn, 9 iterations": ["cnn", "--iterations", 9],
    "fft on 64 cores, 520 iterations": ["fft", "--set", "KER_ILV=1", "--iterations", 520],
}
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PAINTED = (
    "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"
)


def trace(arguments: list[object], out: Path) -> object:
    return tilesim("run", "aie", *arguments, "--timing-only", "--out", out, "--trace")


def opening(browser: Browser, path: Path) -> tuple[float, float, int]:
    """Seconds from the start of navigation until the page has been painted, its process's CPU time, and its events."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(path.as_uri())
    seconds = page.evaluate(PAINTED)
    metrics = {
        metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]
    }
    events = page.evaluate("data.events")
    page.close()
    return seconds, metrics["ProcessTime"], events


def measure(browser: Browser, out: Path) -> bool:
    met = True
    for name, arguments in RUNS.items():
        cost, path = trace(arguments, out), out / "report.html"
        times, cpu, (events, *_) = zip(*(opening(browser, path) for _ in range(5)), strict=True)
        megabytes, seconds = path.stat().st_size / 1e6, statistics.median(times)
        print(f"{name}: {events:,} events; trace.json is {(out / 'trace.json').stat().st_size / 1e6:.0f} MB")
        show("  the run, with every file written", cost, "", True)
        show("  report.html", f"{megabytes:.1f} MB", f"under {MAX_MEGABYTES}", megabytes < MAX_MEGABYTES)
        show(
            "  opens in",
            f"{seconds:.2f} s ({statistics.median(cpu):.2f} CPU)",
            f"under {MAX_SECONDS}",
            seconds < MAX_SECONDS,
        )
        met &= megabytes < MAX_MEGABYTES and seconds < MAX_SECONDS
    return met


def screenshot(browser: Browser, out: Path) -> None:
    trace(["fft"], out)
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.goto((out / "report.html").as_uri())
    timeline = page.locator("#timeline").bounding_box()
    assert timeline
    area = {"x": 0, "y": 0, "width": 1280, "height": timeline["y"] + timeline["height"] + 8}
    page.screenshot(path=ROOT / "docs/images/report.png", full_page=True, clip=area)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--screenshot", action="store_true")
    options = parser.parse_args()
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        if options.screenshot:
            screenshot(browser, Path(folder))
            return 0
        return 0 if measure(browser, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
