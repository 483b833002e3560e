"""The public functions live here, a module for each. The package `tilesim` offers them."""
