"""Which topics hold predictions, which hold labels, and which are left out."""

import functools

from ...mqtt.topics import covers, disjoint
from ..source import Kind
from .options import MqttOptions


class Router:
    """Raises `InputError` for filters that cannot be subscribed to together."""

    def __init__(self, options: MqttOptions) -> None:
        self._own = {options.results_topic, options.status_topic, options.alert_topic}
        self._kinds = dict.fromkeys(options.topics, Kind.PREDICTION)
        for text in options.label_topics:
            self._kinds[text] = self._kinds.get(text, Kind(0)) | Kind.LABEL
        self.filters = disjoint(self._kinds)
        """What to subscribe to. It may be wider than what was asked for."""
        self.route = functools.lru_cache(maxsize=50_000)(self._route)

    def _route(self, raw_topic: bytes) -> tuple[str, Kind | None]:
        """The topic as text, and what it holds. That is None if no subscription explains it.

        Of a prediction filter and a label filter that both match, the narrower one decides.
        """
        topic, kind = raw_topic.decode(errors="replace"), Kind(0)
        if topic in self._own:
            return topic, kind
        found = [text for text in self._kinds if covers(text, topic)]
        if not found and not any(covers(text, topic) for text in self.filters):
            return topic, None
        for text in found:
            if not any(covers(text, other) and not covers(other, text) for other in found):
                kind |= self._kinds[text]
        return topic, kind
