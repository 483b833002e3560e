"""This package describes the device as data."""
