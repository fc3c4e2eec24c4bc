"""Scenes, and their pictures as text, SVG and PNG."""
