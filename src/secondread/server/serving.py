"""Starting the server."""

import os
import socket
from importlib.util import find_spec

from threadpoolctl import threadpool_limits

from secondread.bundle.archive import load_model
from secondread.bundle.model import Model
from secondread.errors import InputError
from secondread.parallel import worker_count

_SHORTEST_TOKEN = 12


def serve(
    model: str | os.PathLike[str] | Model,
    port: int = 8000,
    *,
    host: str = "127.0.0.1",
    token: str = "",
    max_upload: int = 512,
    jobs: int | None = None,
) -> None:
    """Answers until it is interrupted. `max_upload` is in MiB, and port 0 takes any that is free."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise InputError('`serve` needs the extra "serve": pip install "secondread[serve]"')
    import uvicorn

    from secondread.server.app import create_app
    from secondread.server.guard import is_loopback

    if (token or not is_loopback(host)) and len(token) < _SHORTEST_TOKEN:
        raise InputError(
            f"Any address but loopback needs a token, of {_SHORTEST_TOKEN} characters or more. "
            "Set SECONDREAD_TOKEN, or give --token."
        )
    model = model if isinstance(model, Model) else load_model(model)
    if not model.features:
        raise InputError("This model was trained on a feature table, and the page takes images. Use `predict`.")
    app = create_app(model, token, max_upload << 20, worker_count(jobs))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, threadpool_limits(1):
        print(
            f"Open http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/ (Ctrl-C stops)",
            flush=True,
        )
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")).run([listener])
