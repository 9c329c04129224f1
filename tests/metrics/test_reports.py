import re

import pytest

import streammetrics as sm


def test_accuracy_stands_beside_what_no_model_would_score():
    suite = sm.Binary()
    suite.update_many([0] * 98 + [1] * 2, [0.1] * 95 + [0.9] * 5)
    lines = str(suite).splitlines()
    assert lines[0] == "Binary(): 100 samples"
    assert re.fullmatch(r"accuracy +0.9700 +0.91\d\d to 0.98\d\d", lines[2])
    assert re.fullmatch(r" +always the commonest class +0.9800", lines[3])
    assert "<td>0.9700</td>" in suite._repr_html_()


def test_labels_and_keys_stay_text():
    hostile = "<b>\x1b[2J"
    matrix, groups = sm.ConfusionMatrix(), sm.GroupBy(sm.MAE())
    matrix.update(hostile, hostile)
    groups.update(1, 1, key=hostile)
    for shown in (matrix, groups):
        assert "<b>\\x1b[2J" in str(shown)
        assert "&lt;b&gt;" in shown._repr_html_()


def test_a_wrong_key_suggests_the_right_one():
    with pytest.raises(KeyError, match="did you mean 'roc_auc'"):
        sm.Binary()["rocauc"]
