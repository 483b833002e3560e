import pytest

from tests.design.reported.parts import KERNELS


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    return tmp_path
