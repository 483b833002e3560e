"""The device as data."""
