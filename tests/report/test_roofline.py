"""The page of a workload whose layers take turns, in headless Chromium."""

import pytest

import tilesim
from tests.helpers import succeeded


@pytest.mark.parametrize("iterations", [1, 4])
def test_each_product_lies_under_the_roofline_at_its_own_intensity(iterations, browser, tmp_path):
    workload = {
        "iterations": iterations,
        "inputs": {"rows": {"shape": [64, 64]}, "row": {"shape": [1, 64]}},
        "layers": {
            "gemm": {"use": "matmul", "in": "rows", "filters": 64, "weights": "zeros"},
            "gemv": {"use": "matmul", "in": "row", "filters": 64, "weights": "zeros"},
            "both": {"use": "add", "in": ["gemm", "gemv"]},
        },
        "outputs": {"y": "both"},
    }
    report = succeeded(tilesim.run("npu1", workload, timing_only=True, out=tmp_path, trace=True)).report
    page, troubles = browser.new_page(offline=True), []
    page.on("pageerror", troubles.append)
    page.goto((tmp_path / "report.html").as_uri())
    assert not troubles
    assert page.locator("#layers .row > :first-child").all_inner_texts() == ["gemm", "gemv", "both"]
    dots = {name: page.locator(f"#layers .dot[aria-label^={name}]") for name in ("gemm", "gemv")}
    x, y = ({name: float(dot.get_attribute(key)) for name, dot in dots.items()} for key in ("cx", "cy"))
    corners = page.locator("#layers .roof").get_attribute("points").split()
    (start_x, start_y), (ridge_x, ridge_y), _ = (map(float, corner.split(",")) for corner in corners)
    for name in dots:
        assert y[name] > max(
            ridge_y, ridge_y + (x[name] - ridge_x) * (start_y - ridge_y) / (start_x - ridge_x)
        )
    # Distances along a logarithmic axis are in the ratio of the logarithms.
    ridge = report["roofline"]["macs_per_cycle"] / report["roofline"]["dram_bytes_per_cycle"]
    gemm, gemv = (report["layers"][name]["macs"] / report["layers"][name]["dram_bytes"] for name in dots)
    assert (gemv / ridge) ** ((x["gemm"] - ridge_x) / (x["gemv"] - ridge_x)) == pytest.approx(gemm / ridge)
    dots["gemv"].click()
    assert page.locator("#layers .row.picked > :first-child").inner_text() == "gemv"
