"""The workbench: the size of a saved page, and a redraw of a huge layout against a small one."""

import tempfile
from pathlib import Path

import tilescope as ts
from benchmarks.harness import Row, within
from tests.support.browser import HOW_TO_INSTALL, Bench, chromium

# Every panel, as in one frame of a drag. Reading a pixel back makes the canvas finish its work.
REDRAW = """(cell) => {
  const { cameras } = app.shown.view;
  const times = [];
  for (let run = 0; run < 60; run++) {
    for (const { panel } of app.stage.cards)
      cameras[panel.key] = cell ? { cell, row: 30 + (run % 4), col: 32 } : undefined;
    const start = performance.now();
    app.redraw();
    app.flush();
    for (const { base } of app.stage.cards) base.getContext("2d").getImageData(0, 0, 1, 1);
    times.push(performance.now() - start);
  }
  return Math.min(...times) / 1000;
}"""
# Once the picture rests, a sampled panel is drawn again, with a sample for about every pixel.
REFINE = """() => {
  app.shown.view.cameras = {};
  app.redraw();
  app.flush();
  const times = tilescope.model.range(10).map(() => {
    const start = performance.now();
    for (const card of app.stage.cards) card.refine();
    return performance.now() - start;
  });
  return Math.min(...times) / 1000;
}"""
ZOOMS = {"whole": 0, "zoomed to 8 pixels a cell": 8, "zoomed to labels": 40}


def swizzled(side):
    return ts.draw(f"Sw<3,3,3> o ({side},{side}):({side},1)", dtype="f16")


def redraw_seconds(page, folder, side):
    path = folder / f"{side}.html"
    swizzled(side).save(path)
    Bench(page).goto(path.as_uri())
    return [page.evaluate(REDRAW, cell) for cell in ZOOMS.values()]


def rows():
    from playwright.sync_api import sync_playwright

    size = len(swizzled(4096).html().encode())
    yield Row("4096x4096 HTML file: KB", size / 1e3, "", at_most=300)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        if not (browser := chromium(playwright)):
            raise SystemExit(f"no Chromium was found; {HOW_TO_INSTALL}")
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        small, large = (redraw_seconds(page, Path(folder), side) for side in (64, 4096))
        refining = page.evaluate(REFINE)
        browser.close()
    for zoom, ours, limit in zip(ZOOMS, large, small, strict=True):
        yield within(f"Redraw of 4096x4096, {zoom}: time over 64x64", ours, limit, 2)
    yield Row("The slowest of those redraws: ms", max(large) * 1000, "", at_most=16)
    yield Row("One finer pass, once the picture rests: ms", refining * 1000, "")
