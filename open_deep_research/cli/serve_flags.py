"""The flags of `odr serve`."""

from typing import Any

from open_deep_research.cli.flags import add_command, add_research, whole_number


def add_serve(commands: Any) -> None:
    serve = add_command(commands, "serve", "serve:serve", "serve the dashboard and the HTTP API")
    serve.add_argument("--host", default="127.0.0.1", help="any address but loopback needs ODR_SERVER_TOKEN")
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes any free one")
    serve.add_argument("--concurrency", type=whole_number, default=4, metavar="N", help="runs at once (default: 4)")
    serve.add_argument(
        "--offer-model", action="append", default=[], metavar="ID", help="let requests choose this too; repeatable"
    )
    add_research(serve)
