"""This package turns commands into a Design, for any target."""
