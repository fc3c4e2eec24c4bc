"""The browser workbench: what its page starts from, and the answers to what the page asks.

| Module | Holds |
|---|---|
| `sources` | A tab's text or object, read; and errors, placed in the text |
| `scene`, `explain`, `banks`, `compare`, `gallery` | The questions, a function each |
| `session` | The table of questions, and the page: served, or saved with its answers |
"""

from tilescope.workbench.session import saved_page

__all__ = ["saved_page"]
