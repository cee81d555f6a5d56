"""Where pings go. The path holds a secret, which no log line may repeat."""

import logging
import re

PING_PATH = "ping/"

_WITH_KEY = re.compile(rf"/{PING_PATH}[0-9a-fA-F-]{{8,}}")


class HideKeys(logging.Filter):
    """Django and waitress name the path of a request that has failed."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith(("django", "waitress")):
            record.msg, record.args = _without_keys(record.getMessage()), None
            if request := vars(record).get("request"):
                record.request = _without_keys(str(request))
        return True


def _without_keys(text: str) -> str:
    return _WITH_KEY.sub(f"/{PING_PATH}(hidden)", text)
