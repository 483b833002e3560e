"""This package holds a kernel to the rules of a Torq slice, and finds its cycles there."""
