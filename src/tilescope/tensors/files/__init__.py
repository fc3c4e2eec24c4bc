"""Tensors as they are saved and printed."""
