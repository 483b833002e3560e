"""Draws findings as text and JSON. It computes none."""
