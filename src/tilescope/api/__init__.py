"""The public functions. They take text and live objects wherever they take a layout."""
