import os
from contextlib import ExitStack

import pytest
from support.browser import HOW_TO_INSTALL, Bench, chromium

import tilescope as ts


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if not (launched := chromium(playwright)):
            reason = f"the workbench was not tested in a browser: no Chromium; {HOW_TO_INSTALL}"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        context = launched.new_context(viewport={"width": 1280, "height": 720})
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        yield context.new_page()
        launched.close()


@pytest.fixture
def servers():
    """Closes the viewers that are entered into it."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def bench(browser, servers):
    """Fails the test on any console error, and on any request to an origin but the page's own."""
    faults, origins = [], set()

    def on_request(request):
        origin = "/".join(request.url.split("/")[:3])
        if request.is_navigation_request() and request.frame is browser.main_frame:
            origins.clear()
            origins.add(origin)
        elif origin not in origins and not request.url.startswith(("data:", "blob:")):
            faults.append(f"a request to {request.url}")

    listeners = {
        "request": on_request,
        "pageerror": lambda error: faults.append(error.stack),
        "console": lambda message: message.type == "error" and faults.append(message.text),
    }
    for event, listener in listeners.items():
        browser.on(event, listener)
    browser.emulate_media(color_scheme="light")
    browser.mouse.move(0, 0)
    yield Bench(browser)
    for event, listener in listeners.items():
        browser.remove_listener(event, listener)
    assert faults == []


@pytest.fixture
def view(bench, servers):
    """`ts.visualize_layout`, opened in the browser."""

    def opened(thing, **options):
        viewer = ts.visualize_layout(thing, open_browser=False, keep_alive=False, **options)
        return bench.goto(servers.enter_context(viewer).url)

    return opened


@pytest.fixture
def home(bench, servers):
    """`tilescope view` with no source."""
    from tilescope.api.viewer import launch

    viewer = launch([], {}, False, host="127.0.0.1", port=0, keep_alive=False)
    return bench.goto(servers.enter_context(viewer).url)


@pytest.fixture
def offline(bench, tmp_path):
    """`ts.draw`, saved and opened as a file."""

    def opened(*things, **options):
        ts.draw(*things, **options).save(tmp_path / "picture.html")
        return bench.goto((tmp_path / "picture.html").as_uri())

    return opened
