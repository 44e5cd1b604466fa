"""A vendor's endpoint on loopback, which checks signatures as a vendor would."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + "A" * 32


class Receiver(ThreadingHTTPServer):
    """`fault()` gives None, or how to fail: "refuse", or "drop" once the request is taken."""

    def __init__(self, fault=lambda: None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.fault = f"http://127.0.0.1:{self.server_port}/advice", fault
        self.secret, self.request_ids, self.messages = SECRET, [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A service that is killed leaves half a request."""

    def distinct(self):
        return list({message["id"]: message for message in self.messages}.values())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        payload = Webhook(self.server.secret).verify(body, dict(self.headers))
        self.server.request_ids.append(self.headers["webhook-id"])
        if (fault := self.server.fault()) != "refuse":
            self.server.messages += payload["data"]
        if fault != "drop":
            self.send_response(500 if fault else 204)
            self.end_headers()

    def log_message(self, *_):
        pass
