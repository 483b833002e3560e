import pytest

from benchmarks.accuracy.cases import all_cases


@pytest.fixture(scope="session")
def published():
    return {figure.name: figure.published for case in all_cases() for figure in case.figures}
