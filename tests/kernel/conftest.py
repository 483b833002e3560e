import pytest
import yaml


@pytest.fixture(scope="session")
def published(shared):
    table = yaml.load(
        (shared / "data/published-timings.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    )
    return {entry["id"]: entry["value"] for entry in table["entries"]}
