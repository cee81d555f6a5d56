"""Another scheduler's variables as parameters. Only its name tells that one is a secret."""

import re

SECRET_NAME = re.compile(r"(PASSWORD|PASSWD|_PASS|_PWD|SECRET|TOKEN|_KEY)$", re.I)


def parameter_for(name: str, value: str) -> dict[str, str]:
    secret = {"type": "secret"} if value and SECRET_NAME.search(name) else {}
    return {"name": name, "value": value, **secret}
