"""Puts the proxy in front of an HTTPS server that echoes its request: https_upstream.py BINARY."""

import http.client
import http.server
import json
import os
import ssl
import subprocess
import sys
import threading

import trustme


class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.path.encode() + self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def through_proxy(port: int, trusted: trustme.CA, body: str) -> tuple[int, str]:
    trusted.cert_pem.write_to_path("trusted.pem")
    upstream = f"https://127.0.0.1:{port}/base/v1"
    command = [sys.argv[1], "proxy", "--level", "plain", "--store", "store.sqlite", "--upstream", upstream]
    environment = os.environ | {"SSL_CERT_FILE": "trusted.pem"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as proxy:
        try:
            connection = http.client.HTTPConnection(proxy.stderr.readline().strip().split("//")[1])
            connection.request("POST", "/v1/chat/completions", body)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            proxy.kill()


authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
authority.issue_cert("127.0.0.1").configure_cert(context)
server = http.server.HTTPServer(("127.0.0.1", 0), Echo)
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()

result = json.dumps([{"id": at} for at in range(50)], indent=2)
request = json.dumps({"messages": [{"role": "tool", "content": result}]})
status, echoed = through_proxy(server.server_port, authority, request)
assert status == 200 and echoed.startswith("/base/v1/chat/completions{") and len(echoed) < len(request), echoed
status, refusal = through_proxy(server.server_port, trustme.CA(), request)
assert status == 502 and "certificate" in refusal, refusal
