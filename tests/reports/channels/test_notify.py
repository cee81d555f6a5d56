import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reports.models import Message
from tests.reports.conftest import announce, execution_of, task_with


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.path, json.loads(body)))
        if self.server.status:
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(deliver):
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.received, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        url = f"json://robot:pass-word@127.0.0.1:{server.server_port}/hook-token"
        rule = {"type": "notify", "when": ["error"], "url": url, "message": "${statusDetail}"}
        announce(execution_of(task_with(rule), detail='said "no" \\n é'))
        yield server
        server.shutdown()


def test_a_webhook_gets_the_title_and_the_message_as_text(webhook, deliver):
    assert deliver().state == "sent"
    ((path, body),) = webhook.received
    assert path == "/hook-token"
    assert (body["title"], body["type"]) == ("load: ERROR", "failure")
    assert body["message"] == 'said "no" \\n é'


@pytest.mark.parametrize(("status", "words"), [(503, "503"), (None, "Connection")])
def test_a_failure_is_shown_without_the_url_and_retried(webhook, deliver, caplog, status, words):
    caplog.set_level(logging.DEBUG, "apprise")
    webhook.status = status
    message = deliver()
    assert words in message.error
    for secret in ["hook-token", "pass-word"]:
        assert secret not in f"{message} {message.error} {caplog.text}"
    webhook.status = 200
    assert deliver().state == "sent"
    assert not Message.objects.undelivered()
