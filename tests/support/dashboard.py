"""The real application under uvicorn, on a free loopback port."""

import threading
import time
from contextlib import contextmanager

from open_deep_research.core.settings import load_settings
from open_deep_research.server.app import create_app
from open_deep_research.server.listen import Server


@contextmanager
def dashboard(*, models=(), concurrency=4, token=None, port=0, scheduler=None, **settings):
    """Gives its address, such as `http://127.0.0.1:41234`. `settings` are those of `ask`.

    Leaving interrupts its runs, as stopping `odr serve` does.
    """
    app = create_app(
        load_settings(**settings), models=models, concurrency=concurrency, token=token, scheduler=scheduler
    )
    server = Server(app, port=port)
    thread = threading.Thread(target=server.run_until_stopped, daemon=True)
    thread.start()
    try:
        while not server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.01)
        yield server.url
    finally:
        server.should_exit = True
        thread.join()
