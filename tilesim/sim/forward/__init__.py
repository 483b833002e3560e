"""Exact fast-forward: finds where a timing-only run repeats itself, and skips the repeats."""
