"""An HTTP agent behind TLS. It writes its own certificate to the file that is its argument."""

import datetime
import http.server
import ssl
import sys

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PATCH = b"```diff\n--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n```"


class Agent(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-length", str(len(PATCH)))
        self.end_headers()
        self.wfile.write(PATCH)


key = ec.generate_private_key(ec.SECP256R1())
name = x509.Name.from_rfc4514_string("CN=localhost")
now, day = datetime.datetime.now(), datetime.timedelta(days=1)
builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
pem = serialization.Encoding.PEM
with open(sys.argv[1], "wb") as file:
    file.write(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1])
server = http.server.HTTPServer(("127.0.0.1", 0), Agent)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"https://localhost:{server.server_port}/", flush=True)
server.serve_forever()
