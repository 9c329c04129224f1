import subprocess
import sys


def test_single_updates_load_neither_numpy_nor_river():
    program = (
        "import sys, streammetrics as sm; m = sm.Rolling(sm.MAE(), 5); m.update(1, 2.5); m.get();"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "streammetrics" in loaded
    assert not {"numpy", "river"} & set(loaded)
