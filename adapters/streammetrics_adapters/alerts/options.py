"""The options that set alerts up."""

import re
from typing import Annotated, Any

from ..errors import InputError, brief
from ..options import Options, option
from ..signals.reference import Reference
from .channels import check_notify_url, check_webhook_url
from .conditions import Condition, parse_condition


def _alerts(help: str, metavar: str) -> Any:
    return option(help, metavar, "Alerts")


class AlertOptions(Options, kw_only=True, frozen=True):
    """What to measure, when to call it trouble, and whom to tell."""

    window: Annotated[
        str, option("A length of time (15m) or a number of samples (1000).", "SPAN", "Model")
    ] = "1h"
    alert: Annotated[
        list[str],
        _alerts(
            "What trouble is: 'f1 < 0.8', 'drift > 0.2', 'silence > 5m', 'rejected > 5%'. "
            "It holds overall and for each group, unless it ends in 'overall' or 'per group'. "
            "End it in 'for 30m' to fire only once it has lasted that long.",
            "RULE",
        ),
    ] = []  # noqa: RUF012
    alert_topic: Annotated[str, _alerts("Where to publish alerts; '' for nowhere.", "TOPIC")] = (
        "streammetrics/{name}/alerts"
    )
    webhook: Annotated[str | None, _alerts("Where to POST alerts as JSON.", "URL")] = None
    notify: Annotated[
        list[str], _alerts("Chat, paging or mail to tell, as an Apprise URL.", "URL")
    ] = []  # noqa: RUF012
    reference: Annotated[
        str | None,
        _alerts(
            "What drift is measured from: the first period (7d, the default), dates "
            "(2024-03-01..2024-03-07), a file, or the first N predictions.",
            "WHAT",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(c.rule.key == "label_silence" for c in self.conditions()) and not self.id:
            raise InputError("label_silence is for labels that come apart, on --label-topic")
        if self.webhook is not None:
            check_webhook_url(self.webhook)
        for position, url in enumerate(self.notify, 1):
            check_notify_url(url, position)
        if (reference := self.drift_reference()) and reference.file:
            from ..signals.files import check_reference  # only this needs Arrow

            needed = filter(None, (condition.drifting_column for condition in self.conditions()))
            check_reference(reference.file, self, list(dict.fromkeys(needed)))
        if re.search("[+#\0]", self.alert_topic):
            raise InputError(f"--alert-topic {brief(self.alert_topic)} must not hold + or #")

    def conditions(self) -> list[Condition]:
        try:
            found = [parse_condition(text, self) for text in self.alert]
        except ValueError as error:
            raise InputError(str(error)) from None
        return list(dict.fromkeys(found))

    def drift_reference(self) -> Reference | None:
        """None stands for the default."""
        if self.reference is None:
            return None
        return Reference.parse(self.reference, self.values().time)
