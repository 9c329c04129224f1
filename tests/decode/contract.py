"""Records in many shapes, each with the samples that every source must find in them."""

from typing import NamedTuple

import pytest

from streammetrics_adapters.options import Options, build


class Case(NamedTuple):
    options: dict
    records: list
    true: list
    pred: list

    def parsed(self):
        return build(Options, self.options)

    def in_code(self):
        """The suite as a program would make it."""
        suite, options = self.parsed().suite(), self.parsed()
        named = {"classes": options.classes} if options.classes else {}
        return type(suite)(**suite.settings | named)

    def flags(self):
        return [f"--{name}={value}" for name, value in self.options.items()]

    def fields(self):
        return {name: self.options[name] for name in ("true", "pred")}

    def check(self, figures, times=1):
        """`figures` are by key, of the records given so many `times`."""
        suite = self.parsed().suite()
        suite.update_many(self.true * times, self.pred * times)
        expected = {key: value for key, value in suite.get().items() if value == value}
        assert {key: figures.get(key) for key in expected} == pytest.approx(expected)


def case(task, samples, write_pred=None, write_true=None, **options):
    """One record for each of `samples`, whose values are written by the two functions."""
    true, pred = map(list, zip(*samples, strict=True))
    records = [
        {"y": write_true(y) if write_true else y, "p": write_pred(p) if write_pred else p}
        for y, p in samples
    ]
    return Case({"task": task, "true": "y", "pred": "p", **options}, records, true, pred)


def batched(whole, write, **paths):
    """The same samples, two in each record."""
    records = [write(whole.true[i : i + 2], whole.pred[i : i + 2]) for i in (0, 2)]
    return whole._replace(records=records, options=whole.options | paths)


def besides(whole, *records):
    """With records that hold no sample."""
    return whole._replace(records=[*whole.records, *records])


SCORED = [(1, 0.875), (0, 0.25), (1, 0.375), (0, 0.625)]
NAMED = [("spam" if y else "ham", p) for y, p in SCORED]
MEASURED = [(3.0, 2.5), (7.0, 9.0), (1.0, 1.5), (4.0, 4.25)]
ROWS = [[0.5, 0.25, 0.25], [0.125, 0.75, 0.125], [0.25, 0.125, 0.625], [0.625, 0.125, 0.25]]
NUMBERED = [(y, dict(enumerate(row))) for y, row in zip([0, 1, 2, 2], ROWS, strict=True)]
NAMES = ["ash", "elm", "oak"]
TREES = [(NAMES[y], dict(zip(NAMES, p.values(), strict=True))) for y, p in NUMBERED]
FORECAST = [(y, [p - 1, p, p + 1.5]) for y, p in MEASURED]
TAGGED = [({"ash", "elm"}, {"ash"}), ({"oak"}, {"oak", "elm"}), (set(), {"elm"}), ({"elm"}, set())]
TAGS_SCORED = [(y, p) for (y, _), (_, p) in zip(TAGGED, TREES, strict=True)]


def vector(scores):
    return list(scores.values())


def ranked(scores):
    return sorted(scores, key=scores.get, reverse=True)


def top_one(p):
    return [{"label": "SPAM", "score": p} if p > 0.5 else {"label": "HAM", "score": 1 - p}]


CASES = {
    "plain": case("binary", SCORED),
    "numbers as text": besides(case("regression", MEASURED, str, str), {"y": "1_000", "p": "1"}),
    "lists of one": case("regression", MEASURED, lambda p: [[p]], lambda y: [y]),
    "a label in a list": case("multiclass", [(0, 0), (1, 2), (2, 2)], lambda p: [p]),
    "a binary label in a list": case(
        "binary", [(1, 1), (0, 0), (1, 0)], lambda p: [p], predictions="label"
    ),
    "a pair of probabilities": case("binary", SCORED, lambda p: [1 - p, p]),
    "a named pair": case(
        "binary", NAMED, lambda p: [p, 1 - p], positive="spam", classes="spam,ham"
    ),
    "the top class": case("binary", NAMED, top_one, positive="spam"),
    "unknown states": besides(
        case("binary", NAMED, positive="spam"),
        *({"y": word, "p": 0.5} for word in ("unavailable", "Unknown", "None")),
    ),
    "a class named none": case(
        "binary",
        [("spam" if y else "none", p) for y, p in SCORED],
        positive="spam",
        classes="none,spam",
    ),
    "a trailing NUL": case("multiclass", [("a", "a"), ("b", "a"), ("b", "b")], lambda p: p + "\0"),
    "a vector": case("multiclass", NUMBERED, vector),
    "a named vector": case("multiclass", TREES, vector, classes="ash,elm,oak"),
    "a vector as NumPy prints it": case(
        "multiclass", NUMBERED, lambda p: str(vector(p)).replace(",", "")
    ),
    "a mapping": case("multiclass", TREES),
    "a mapping as Python prints it": case("multiclass", TREES, repr),
    "the top two": case(
        "multiclass", [(y, {name: p[name] for name in ranked(p)[:2]}) for y, p in TREES]
    ),
    "parallel labels and scores": case(
        "multiclass",
        TREES,
        lambda p: {"labels": ranked(p), "scores": sorted(vector(p), reverse=True)},
    ),
    "an MLlib vector": case(
        "multiclass",
        NUMBERED,
        lambda p: {"type": 1, "size": None, "indices": None, "values": vector(p)},
    ),
    "logits": case("binary", [(y, 4 * p - 2) for y, p in SCORED], predictions="logit"),
    "a list of quantiles": case("quantiles", FORECAST, quantiles="0.1,0.5,0.9"),
    "quantiles by name": case(
        "quantiles",
        FORECAST,
        lambda p: {"q90": p[2], "mean": 0.0, "p10": p[0], "0.5": p[1]},
        quantiles="0.1,0.5,0.9",
    ),
    "a field for each quantile": case(
        "quantiles",
        FORECAST,
        lambda p: dict(zip(("p10", "p50", "p90"), p, strict=True)),
        pred="p.p10,p.p50,p.p90",
    ),
    "lists of labels": case("multilabel", TAGGED, sorted, sorted, predictions="label"),
    "labels with separators": case(
        "multilabel",
        [(y, p) for y, p in TAGGED if y and p],
        lambda p: "|".join(sorted(p)),
        lambda y: ", ".join(sorted(y)),
    ),
    "a score for each label": case("multilabel", TAGS_SCORED, write_true=sorted),
    "rows of flags and scores": case(
        "multilabel",
        TAGS_SCORED,
        vector,
        lambda y: [int(name in y) for name in NAMES],
        classes="ash,elm,oak",
    ),
    "an index": case("binary", SCORED, lambda p: [p, 7.0], pred="p[0]"),
    "a path through a list": case(
        "binary", SCORED, lambda p: {"top": [{"s": 0.0}, {"s": p}]}, pred="p.top[-1].s"
    ),
    "JSON in text": case("binary", SCORED, lambda p: f'{{"out": [{p}, 0]}}', pred="p.out[0]"),
    "rows": batched(
        case("binary", SCORED),
        lambda ys, ps: {"r": [{"y": y, "p": p} for y, p in zip(ys, ps, strict=True)]},
        true="r[].y",
        pred="r[].p",
    ),
    "parallel arrays": batched(case("binary", SCORED), lambda y, p: {"y": y, "p": p}, true="y[]"),
    "a flat tensor": batched(
        case("multiclass", NUMBERED),
        lambda y, p: {"y": y, "out": {"shape": [2, 3], "data": vector(p[0]) + vector(p[1])}},
        true="y[]",
        pred="out.data[]",
    ),
}
