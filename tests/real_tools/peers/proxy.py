"""Adds a token, which the conformance suite cannot. Host and Origin pass as they came."""

import sys
from http.client import HTTPConnection

from serving import Handler, serve

url, token = sys.argv[1:]


class Proxy(Handler):
    def forward(self):
        server = HTTPConnection(url.removeprefix("http://"))
        server.request(self.command, self.path, self.body(), {**self.headers, "authorization": f"Bearer {token}"})
        response = server.getresponse()
        headers = [it for it in response.getheaders() if it[0] not in ("content-length", "transfer-encoding")]
        self.answer(response.status, response.read(), headers)

    do_GET = do_POST = do_DELETE = forward


serve(Proxy)
