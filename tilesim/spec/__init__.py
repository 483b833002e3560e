"""This package reads YAML as located values, with units, expressions and diagnostics. It knows no hardware."""
