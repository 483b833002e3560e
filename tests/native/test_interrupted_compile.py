import signal

import pytest

from tilesim.kernel.vector import building, intrinsics


def test_ctrl_c_waits_for_the_compiler_and_is_not_lost(tmp_path, monkeypatch):
    compile_source = intrinsics.compile_source

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return compile_source(*arguments)

    monkeypatch.setattr(intrinsics, "compile_source", interrupted)
    monkeypatch.setenv("TILESIM_CACHE", str(tmp_path))
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            building.native("def kernel(frame):\n    return 7\n")
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert len(list(tmp_path.glob("*.o"))) == 1
