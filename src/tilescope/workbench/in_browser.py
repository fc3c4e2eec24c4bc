"""The workbench with no server: its page, and the one function that a worker calls in Pyodide."""

import json
import traceback

from tilescope import limits
from tilescope.workbench import gallery, session
from tilescope.workbench.page import document

_ROUTES = session.routes({})


def page(worker: str) -> str:
    """The first tabs' pictures are inside it, so that they show while Python loads."""
    tabs = gallery.first_tabs()
    scenes = [(tab["source"], _ROUTES["scene"]({"source": tab["source"]})) for tab in tabs]
    site = {"limit": limits.TEXT_CHARACTERS, "worker": worker, "scenes": scenes}
    return document(session.boot(tabs, server=site))


def answer(route: str, request: str) -> str:
    """What the server would answer to `POST /route`."""
    try:
        reply = _ROUTES[route](json.loads(request))
    except Exception as error:
        traceback.print_exc()
        message = f"tilescope failed on this input ({type(error).__name__})"
        reply = {"error": {"message": message, "hint": "this is a bug; see the browser's console"}}
    return json.dumps(reply, separators=(",", ":"))
