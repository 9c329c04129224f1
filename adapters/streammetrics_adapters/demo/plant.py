"""The demo's story: two models judge the parts made at four sites, until a sensor sticks.

River's Bananas data set stands in for two sensors' readings of a part, and for whether it is bad.
Time goes by the count of parts, so that a slow machine tells the same story.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

SITES = ("north", "south", "east", "west")
MODELS = ("champion", "challenger")
PARTS_PER_SECOND = 120
LABEL_DELAY = 2
STICKS_AT, MENDED_AT, CYCLE = 8, 35, 60
"""Seconds into each cycle; every cycle it is another site's turn."""

_LEARNED_BEFORE = 1500
_STUCK = {"2": 0.8}


class Message(NamedTuple):
    topic: str
    body: dict[str, Any]


class Step(NamedTuple):
    """What happens as one part is made, with a line of narration if it is worth one."""

    messages: list[Message]
    second: float
    news: str | None


def steps() -> Iterator[Step]:
    """The story, without end. The models are trained before this returns."""
    from river import datasets, neighbors, tree

    search = neighbors.LazySearch(window_size=1000)
    learners = (
        neighbors.KNNClassifier(n_neighbors=25, engine=search),
        tree.HoeffdingTreeClassifier(grace_period=50, delta=0.1, tau=0.2, max_depth=8),
    )
    parts = itertools.cycle(datasets.Bananas())
    for readings, bad in itertools.islice(parts, _LEARNED_BEFORE):
        for learner in learners:
            learner.learn_one(readings, bad)
    return _run(dict(zip(MODELS, learners, strict=True)), parts)


def _run(models: dict[str, Any], parts: Iterator[tuple[Any, bool]]) -> Iterator[Step]:
    inspected: deque[tuple[int, dict[str, float], bool]] = deque()
    for number, (readings, bad) in enumerate(parts):
        cycle, second = divmod(number / PARTS_PER_SECOND, CYCLE)
        site, faulty = SITES[number % len(SITES)], SITES[(int(cycle) + 2) % len(SITES)]
        if site == faulty and STICKS_AT <= second < MENDED_AT:
            readings = readings | _STUCK
        messages = [
            Message(f"{name}/{site}", {"id": number, "score": _score(model, readings)})
            for name, model in models.items()
        ]
        inspected.append((number, readings, bad))
        if len(inspected) > LABEL_DELAY * PARTS_PER_SECOND:
            earlier, readings, bad = inspected.popleft()
            messages.append(Message("labels", {"id": earlier, "bad": bad}))
            for model in models.values():
                model.learn_one(readings, bad)
        news: dict[float, str] = {
            STICKS_AT: f"A sensor at the {faulty} site has just stuck. Nobody tells the monitor.",
            MENDED_AT: f"The sensor at the {faulty} site is mended.",
        }
        yield Step(messages, number / PARTS_PER_SECOND, news.get(second))


def _score(model: Any, readings: dict[str, float]) -> float:
    return round(float(model.predict_proba_one(readings).get(True, 0.0)), 4)
