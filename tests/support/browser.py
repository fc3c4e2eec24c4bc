"""Real Chromium, and the workbench in it as a user's hand sees it."""

import json
import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
HOW_TO_INSTALL = "install it with `apt-get install chromium` or `playwright install chromium`"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Drawing in software is much quicker without an emulated GPU.
_FLAGS = ["--disable-gpu", "--disable-software-rasterizer", "--process-per-site"]

# Done when three frames in a row find nothing due: no typing, answer, redraw or finer sample.
_SETTLE = """async () => {
  const app = (window.app = await tilescope.main.started);
  const pending = (tab) => tab.loading || [...tab.answers.values()].includes(undefined);
  const busy = () =>
    app.frame || app.tabs.some(pending) ||
    document.querySelector("[aria-busy], [data-drawn=rough]");
  for (let calm = 0, end = Date.now() + 60000; calm < 3; calm = busy() ? 0 : calm + 1) {
    if (Date.now() > end) throw new Error("the page never came to rest");
    await new Promise((resume) => setTimeout(resume));
    if (calm === 1) await new Promise(requestAnimationFrame);
  }
}"""
_UNTIL = """async () => {
  for (const end = Date.now() + 60000; !(%s); await new Promise(requestAnimationFrame))
    if (Date.now() > end) throw new Error("it never happened");
}"""
_MIDDLE = """([title, cell]) => {
  const { panel, picture, body } = app.stage.cards.find((card) => card.title === title);
  const { frame, matrix } = picture.sheets?.[cell[picture.axis]] ?? picture;
  const [x, y] = tilescope.frame.cornerOf(
    frame, tilescope.geometry.placeOf(panel, frame.plan, cell));
  const at = new DOMMatrix(matrix).transformPoint(
    { x: x + frame.cols.cell / 2, y: y + frame.rows.cell / 2 });
  const { left, top } = body.getBoundingClientRect();
  return [left + at.x, top + at.y];
}"""
# Read off the canvas, near each cell's lower left corner, where there is no text and no marker.
_PIXELS = """(title) => {
  const { base, picture: { x, y, rows, cols } } = app.stage.cards.find((c) => c.title === title);
  const { data } = base.getContext("2d").getImageData(0, 0, base.width, base.height);
  return JSON.stringify(tilescope.model.range(rows.count).map((row) =>
    tilescope.model.range(cols.count).map((col) => {
      const top = y + rows.position(row) + rows.cell - 2;
      const at = 4 * (Math.floor(top) * base.width + Math.floor(x + cols.position(col)));
      return [(data[at] << 16) | (data[at + 1] << 8) | data[at + 2], data[at + 3]];
    })));
}"""
_TEXTS = """(title) => {
  const [card, texts] = [app.stage.cards.find((c) => c.title === title), []];
  const pen = card.base.getContext("2d");
  pen.fillText = (text) => texts.push(text);
  card.draw();
  delete pen.fillText;
  card.draw();
  return texts;
}"""
_READOUT = """() => Object.fromEntries([...document.querySelectorAll(".block")].map((block) => [
  block.querySelector("h3").textContent,
  Object.fromEntries([...block.querySelectorAll(".row")].map(
    ({ children }) => [children[0].textContent, children[1].textContent])),
]))"""


def example(name):
    return (EXAMPLES / name).read_text(encoding="utf-8")


def chromium(playwright):
    """The system's browser, or else Playwright's own, or else None."""
    found = [*filter(None, map(shutil.which, _PROGRAMS)), playwright.chromium.executable_path]
    program = next((path for path in found if Path(path).exists()), None)
    return program and playwright.chromium.launch(executable_path=program, args=_FLAGS)


class Bench:
    """Every action returns once the page is at rest. Panels are named by their titles."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.evaluate(_SETTLE)
        return self

    def until(self, condition):
        """Wait for a JavaScript expression. The page's policy forbids `wait_for_function`."""
        self.page.evaluate(_UNTIL % condition)
        return self.settle()

    def goto(self, url):
        if "#" in url:  # A new fragment alone would not load the page.
            self.page.goto("about:blank")
        self.page.goto(url)
        return self.settle()

    def control(self, label):
        return self.page.get_by_label(label, exact=True)

    def click(self, label):
        self.control(label).click()
        self.settle()

    def fill(self, label, text):
        self.control(label).fill(text)
        self.settle()

    def retype(self, old, new):
        """Select the first `old` in the editor, and type `new` over it."""
        area = self.control("Layout text")
        start = area.input_value().index(old)
        area.focus()
        area.evaluate("(area, span) => area.setSelectionRange(...span)", [start, start + len(old)])
        self.page.keyboard.insert_text(new)
        self.settle()

    def focused(self):
        return self.page.evaluate("document.activeElement.getAttribute('aria-label')")

    def choose(self, label, option):
        self.control(label).select_option(label=option)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def tool(self, name):
        self.control("Tools").get_by_role("tab", name=name).click()
        self.settle()

    def go(self, query):
        self.fill("Go to", query)
        self.press("Enter")

    def middle(self, title, cell):
        return self.page.evaluate(_MIDDLE, [title, list(cell)])

    def hover(self, title, cell):
        self.page.mouse.move(*self.middle(title, cell))
        self.settle()

    def drag(self, start, end, key=None, button="left"):
        mouse, keyboard = self.page.mouse, self.page.keyboard
        mouse.move(*start)
        if key:
            keyboard.down(key)
        mouse.down(button=button)
        mouse.move(*end, steps=2)
        mouse.up(button=button)
        if key:
            keyboard.up(key)
        self.settle()

    def select(self, title, first, last, key=None):
        self.drag(self.middle(title, first), self.middle(title, last), key)

    def save(self, kind, folder):
        self.control("Save").click()
        with self.page.expect_download() as download:
            self.control(f"Save as {kind}").click()
        path = folder / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def copy(self, label):
        self.page.evaluate("navigator.clipboard.writeText('')")
        self.click(label)
        self.until("await navigator.clipboard.readText()")
        return self.page.evaluate("navigator.clipboard.readText()")

    def text(self, selector):
        return "\n".join(self.page.locator(selector).all_inner_texts())

    def titles(self):
        return self.page.locator(".card h2").all_inner_texts()

    def tabs(self):
        return self.control("Tabs").get_by_role("tab").all_inner_texts()

    def _pixels(self, title):
        return json.loads(self.page.evaluate(_PIXELS, title))

    def colors(self, title):
        """Of the canvas, by row and column of the screen."""
        return [[color for color, _ in row] for row in self._pixels(title)]

    def lit(self, title):
        """The (row, column) of each cell that the canvas shows in full colour."""
        empty = int(self.page.evaluate("app.theme.empty")[1:], 16)
        return {
            (row, col)
            for row, line in enumerate(self._pixels(title))
            for col, (color, opacity) in enumerate(line)
            if opacity == 255 and color != empty
        }

    def written(self, title):
        """Every text on a panel's canvas: the cells' in row order, and then the rulers'."""
        return self.page.evaluate(_TEXTS, title)

    def readout(self):
        """The inspector: each block's title, to its rows."""
        return self.page.evaluate(_READOUT)

    def owners(self):
        lines = [line.split() for line in self.page.locator(".owners li").all_inner_texts()]
        return [dict(zip(words[::2], map(int, words[1::2]), strict=True)) for words in lines]

    def geometry(self, title):
        return self.page.evaluate(
            """(title) => {
              const { x, y, cell, rows, cols } =
                app.stage.cards.find((card) => card.title === title).picture;
              return { x, y, cell, shape: [rows.count, cols.count], width: cols.extent };
            }""",
            title,
        )
