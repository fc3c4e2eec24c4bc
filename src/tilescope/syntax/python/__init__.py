"""Python, read into the same tree as C++."""
