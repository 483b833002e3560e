import yaml

from tests.design.reported import test_hangs, test_wrong_designs


def test_every_reported_case_has_a_test(shared):
    for case in yaml.safe_load((shared / "data/reported-bugs.yaml").read_text())["cases"]:
        assert f"test_{case['id'].replace('-', '_')}" in vars(test_hangs) | vars(test_wrong_designs)
