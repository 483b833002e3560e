"""Compares two JSON reports: `tilesim diff`."""
