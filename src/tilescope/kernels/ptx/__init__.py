"""PTX: read it, and run one block of a kernel with loaded data unknown."""
