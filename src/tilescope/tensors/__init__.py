"""Tensors of values: loading, printing and comparing them."""
