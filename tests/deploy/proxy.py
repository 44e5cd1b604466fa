"""A real nginx with deploy/proxy/nginx.conf, changed only in its addresses and paths."""

import os
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

from tests.deploy.dockerfile import ROOT
from tests.service.processes import Process, eventually

SETTINGS = ROOT / "deploy/proxy/nginx.conf"


class Proxy(Process):
    """`with Proxy(folder, program, service_url) as proxy`, where `program` is the fixture.

    `proxy.url` is its https address, and `proxy.trust` an SSL context that accepts it.
    `timeout_s` stands in for the 75 s after which it closes a silent connection.
    """

    def __init__(self, folder, program, *service_urls, timeout_s=75):
        super().__init__(folder)
        self.url, self._nginx = f"https://127.0.0.1:{self.port}", program("nginx")
        certificate = folder / "certificate.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
        command = [program("openssl"), *request.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        self.trust = ssl.create_default_context(cafile=certificate)

        # A group of servers stands in for Docker's name server, which is then never asked.
        servers = "".join(f"server {urlsplit(url).netloc} max_fails=0; " for url in service_urls)
        text = SETTINGS.read_text()
        for old, new in {
            "/tmp/": f"{folder}/",
            "/etc/nginx/tls/": f"{folder}/",
            "resolver 127.0.0.11 valid=5s ipv6=off;": f"upstream replicas {{ {servers}}}",
            "service:8000": "replicas",
            "listen 8443": f"listen 127.0.0.1:{self.port}",
            "timeout 75s": f"timeout {timeout_s}s",
        }.items():
            assert old in text
            text = text.replace(old, new)
        (folder / "nginx.conf").write_text(text)

    def start(self):
        # As root, its worker would become a user who cannot enter the folder.
        settings = "daemon off;" + (" user root;" if os.getuid() == 0 else "")
        self.spawn(self._nginx, "-c", str(self.folder / "nginx.conf"), "-g", settings)
        eventually(lambda: self.process.poll() is not None or self._accepts(), "nginx")
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.terminate()  # Its worker would outlive a kill.
        self.process.wait()

    def connect(self):
        """A TLS socket, for what an HTTP client would not send."""
        plain = socket.create_connection(("127.0.0.1", self.port))
        return self.trust.wrap_socket(plain, server_hostname="127.0.0.1")

    def _accepts(self):
        with socket.socket() as link:
            return link.connect_ex(("127.0.0.1", self.port)) == 0
