"""TLS in front of the development server, which has none. It asks for a client's certificate."""

import asyncio
import contextlib
import ssl
import subprocess
import threading
from typing import ClassVar

from temporal import free_port

_NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
_LEAF = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"


class Gateway:
    CLIENT: ClassVar = {"CLIENT_CERT": "client.pem", "CLIENT_KEY": "client.key"}

    def __init__(self, port, folder):
        leaf = f"{_LEAF} -addext subjectAltName=IP:127.0.0.1"
        authority = "-addext keyUsage=keyCertSign"  # from Python 3.13, `ssl` insists on it
        for name, more in {"ca": authority, "server": leaf, "client": leaf}.items():
            command = f"{_NEW} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True, timeout=60)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
        self._tls.load_cert_chain(folder / "server.pem", folder / "server.key")
        self._tls.set_alpn_protocols(["h2"])
        self._tls.verify_mode = ssl.CERT_REQUIRED
        self._behind, self._port, self.heard = port, free_port(), bytearray()
        self.address = f"127.0.0.1:{self._port}"

    def __enter__(self):
        self._is_ready, self._is_over = threading.Event(), threading.Event()
        threading.Thread(target=asyncio.run, args=(self._serve(),), daemon=True).start()
        assert self._is_ready.wait(60)
        return self

    def __exit__(self, *details):
        self._is_over.set()

    def has_heard(self, letters):
        """A header's value is in HTTP/2's Huffman code, in which `X` and `&` are a byte each."""
        code = "".join({"X": "11111100", "&": "11111000"}[letter] for letter in letters)
        return code in "".join(f"{byte:08b}" for byte in self.heard)

    async def _serve(self):
        server = await asyncio.start_server(self._pass_on, "127.0.0.1", self._port, ssl=self._tls)
        self._is_ready.set()
        await asyncio.to_thread(self._is_over.wait, 300)
        server.close()

    async def _pass_on(self, reader, writer):
        back, forth = await asyncio.open_connection("127.0.0.1", self._behind)

        async def pump(source, sink, log):
            with contextlib.suppress(OSError), contextlib.closing(sink):
                while data := await source.read(65536):
                    log += data
                    sink.write(data)

        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(pump(reader, forth, self.heard), pump(back, writer, bytearray()))
