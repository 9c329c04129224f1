import logging

from streammetrics_adapters import logs


def passed(limiter, texts, line=1):
    records = [logging.makeLogRecord({"msg": "%s", "args": (t,), "lineno": line}) for t in texts]
    return [record.getMessage() for record in records if limiter.filter(record)]


def test_a_flood_from_one_place_is_cut_and_hides_no_other_line():
    limiter = logs.RepeatLimiter()
    assert passed(limiter, ["full"] * 1000) == ["full"] * 3
    assert len(passed(limiter, map(str, range(1000)), line=2)) == 100
    assert passed(limiter, ["100%"], line=3) == ["100%"]


def test_the_next_period_says_how_many_were_left_out(monkeypatch):
    limiter, now = logs.RepeatLimiter(), [0.0]
    monkeypatch.setattr(logs.time, "monotonic", lambda: now[0])
    passed(limiter, ["full"] * 1003)
    now[0] = 61
    assert passed(limiter, ["full"] * 2) == ["full (similar lines left out: 1,000)", "full"]
