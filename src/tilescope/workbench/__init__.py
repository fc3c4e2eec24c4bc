"""The browser workbench: what its page starts from, and the answers to what the page asks.

| Module | Holds |
|---|---|
| `sources` | A tab's text or object, read; and errors, placed in the text |
| `following` | What carries over when a text changes |
| `scene`, `explain`, `banks`, `compare`, `gallery` | The questions, a function each |
| `kernel/` | The questions about a checked kernel, and the watch on its file |
| `session` | The table of questions, and the page: served, or saved with its answers |
| `page`, `page_data`, `page_spaces` | The HTML file, and scenes as the JSON that it draws |
| `server`, `lobby` | HTTP |
"""

from tilescope.workbench.session import saved_page

__all__ = ["saved_page"]
