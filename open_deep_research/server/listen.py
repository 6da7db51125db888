"""The application on a socket."""

import asyncio
import signal
import socket
from types import FrameType
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI

from open_deep_research.core.errors import SetupError
from open_deep_research.server.guard import TOKEN_VARIABLE, is_loopback
from open_deep_research.server.service import Services


class Server(uvicorn.Server):
    """It listens once it is made, and answers during `run_until_stopped`. Port 0 is any free one."""

    def __init__(self, app: FastAPI, host: str = "127.0.0.1", port: int = 0) -> None:
        self.services: Services = app.state.organisation
        # Behind a proxy, a wrong ODR_HOME or a disk that is not mounted must not open the server to all.
        names = (host, urlsplit(app.state.public_url).hostname or host)
        if (exposed := [name for name in names if not is_loopback(name)]) and not self.services.needs_sign_in():
            remedy = f"set {TOKEN_VARIABLE}, or add a user with `odr admin add-user`"
            raise SetupError(f"Others could reach {exposed[0] or 'this server'} and spend on your keys: {remedy}")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            raise SetupError(f"Cannot listen on {host}, port {port}: {error}. Try another --host or --port") from None
        # Connections inherit it. Without it, a small event can wait 40 ms for the last one's acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self._is_restarting = False
        super().__init__(uvicorn.Config(app, ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=3))

    def run_until_stopped(self) -> None:
        with self._socket:
            self.services.jobs.open()
            self.run([self._socket])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # A service manager sends this one, and means to start the server again.
        self._is_restarting = sig == signal.SIGTERM
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # First, since uvicorn waits for the streams to end.
        await asyncio.to_thread(self.services.jobs.close, self._is_restarting)
        self.services.close()
        await super().shutdown(sockets)
