"""IREE's `#iree_vector_ext.nested_layout`, alone or in a dump."""

SIGNS = r"#iree_vector_ext\.nested_layout\b"
