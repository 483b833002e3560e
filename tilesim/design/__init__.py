"""The Design is the tile-level IR: what the hardware would be loaded with, as plain tables."""
