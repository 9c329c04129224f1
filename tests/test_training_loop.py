import runpy

from tests.pages import ROOT


def test_the_rolling_f1_shows_the_fall_that_the_overall_one_hides(capsys):
    runpy.run_path(str(ROOT / "examples" / "training_loop.py"))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    recent, overall = ({int(row[0]): float(row[i]) for row in rows} for i in (1, -1))
    assert recent[3500] < 0.7 < 0.85 < min(recent[3000], recent[6000], overall[3500])
