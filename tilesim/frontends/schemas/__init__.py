"""JSON Schemas give editors completion. `python -m tilesim.frontends.schemas` makes them from the models."""

from pathlib import Path

PUBLISHED = {kind: Path(__file__).with_name(f"{kind}.schema.json") for kind in ("machine", "workload")}
