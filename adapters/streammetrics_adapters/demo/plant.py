"""The demo's story: two models judge the parts made at four sites, until a sensor sticks.

River's Bananas data set stands in for two sensors' readings of a part, and for whether it is bad.
Time goes by the count of parts, so that a slow machine tells the same story.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

SITES = ("north", "south", "east", "west")
MODELS = ("tree", "neighbours")
"""The champion, and its challenger."""
SENSORS = ("vibration", "temperature")
PARTS_PER_SECOND = 120
LABEL_DELAY = 2
STICKS_AT, MENDED_AT, CYCLE = 10, 35, 60
"""Seconds into each cycle. In each cycle it is another site's turn."""

_TRAINING_PARTS = 1500
_STUCK_TEMPERATURE = 68.0


class Publication(NamedTuple):
    topic: str
    body: dict[str, Any]


class Step(NamedTuple):
    """What happens as one part is made, with a line of narration if it is worth one."""

    messages: list[Publication]
    second: float
    news: str | None


def steps() -> Iterator[Step]:
    """The story, without end. The models are trained before this returns."""
    from river import datasets, neighbors, tree

    learners = (
        tree.HoeffdingTreeClassifier(grace_period=50, delta=0.1, tau=0.2, max_depth=4),
        neighbors.KNNClassifier(n_neighbors=25, engine=neighbors.LazySearch(window_size=1000)),
    )
    parts = [(_readings(x), bad) for x, bad in datasets.Bananas()]
    for readings, bad in parts[:_TRAINING_PARTS]:
        for learner in learners:
            learner.learn_one(_scaled(readings), bad)
    return _run(dict(zip(MODELS, learners, strict=True)), itertools.cycle(parts[_TRAINING_PARTS:]))


def _run(models: dict[str, Any], parts: Iterator[tuple[Any, bool]]) -> Iterator[Step]:
    labels: deque[Publication] = deque()
    for number, (readings, bad) in enumerate(parts):
        cycle, second = divmod(number / PARTS_PER_SECOND, CYCLE)
        site, faulty = SITES[number % len(SITES)], SITES[(int(cycle) + 2) % len(SITES)]
        # One reading in five is still right, so the stuck value says more than the site does.
        if site == faulty and STICKS_AT <= second < MENDED_AT and number % 5:
            readings = readings | {"temperature": _STUCK_TEMPERATURE}
        part = {"id": f"part-{number}"}
        scores = {name: _score(model, readings) for name, model in models.items()}
        messages = [Publication(f"parts/{site}", part | {"site": site} | readings | scores)]
        labels.append(Publication("labels", part | {"bad": bad}))
        if len(labels) > LABEL_DELAY * PARTS_PER_SECOND:
            messages.append(labels.popleft())
        news: dict[float, str] = {
            STICKS_AT: "A sensor has begun to stick. The monitor is not told which, or where.",
            MENDED_AT: f"The temperature sensor at the {faulty} site is mended.",
        }
        yield Step(messages, number / PARTS_PER_SECOND, news.get(second))


def _readings(x: dict[Any, float]) -> dict[str, float]:
    return {"vibration": round(4 + x["1"], 3), "temperature": round(60 + 10 * x["2"], 2)}


def _scaled(readings: dict[str, float]) -> dict[Any, float]:
    """Both on one scale, as a search for neighbours needs."""
    return readings | {"temperature": readings["temperature"] / 10}


def _score(model: Any, readings: dict[str, float]) -> float:
    return round(float(model.predict_proba_one(_scaled(readings)).get(True, 0.0)), 4)
