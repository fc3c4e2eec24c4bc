"""One question each: its answer, and that answer as text, JSON and scenes."""
