"""YAML to located values: units, expressions and diagnostics. Knows no hardware."""
