import itertools
import json

from streammetrics_adapters.demo import plant
from streammetrics_adapters.demo.stage import settings
from streammetrics_adapters.monitor.figures import Received
from streammetrics_adapters.monitor.keeper import Keeper
from streammetrics_adapters.mqtt.session import Batch
from streammetrics_adapters.mqtt.topics import covers


def test_the_stuck_site_alone_fires_before_the_report_and_recovers_once_mended(tmp_path):
    """The demo's own monitors hear the whole story, on a clock that does not wait."""
    story = list(itertools.islice(plant.steps(), 50 * plant.PARTS_PER_SECOND))
    for model in plant.MODELS:
        options = settings(model, "run", state=str(tmp_path))
        keeper = Keeper(options, lambda *_: None)
        figures, told = keeper.figures, []
        for second, steps in itertools.groupby(story, lambda step: int(step.second)):
            heard = [
                (f"run/{topic}", json.dumps(body).encode())
                for step in steps
                for topic, body in step.messages
                if any(covers(f, f"run/{topic}") for f in options.topic + options.label_topic)
            ]
            now, n = 1_700_000_000 + second, len(heard)
            keeper.apply(Received(now, Batch(bytes(n), [0] * n, *zip(*heard, strict=True))))
            scores = figures.scores
            events = figures.alerting.check(
                now, total=scores.total, window=scores.window, groups=scores.groups
            )
            told += [(event.state, event.group, second) for event in events]
        keeper.close()
        assert [event[:2] for event in told] == [("firing", "east"), ("resolved", "east")]
        assert plant.STICKS_AT < told[0][2] < 22 < plant.MENDED_AT < told[1][2]
