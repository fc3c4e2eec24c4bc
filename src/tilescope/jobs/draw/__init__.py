"""Layouts, graphs and tensors as scenes."""
