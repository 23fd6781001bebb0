"""The proxy that the environment names for a server."""

from importlib.util import find_spec
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpcore

from gstar.errors import InputError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def proxy_for(server: SplitResult) -> httpcore.Proxy | None:
    """Messages name the variable and not its value, which may hold a password."""
    settings = getproxies()
    scheme = server.scheme if server.scheme in settings else "all"
    if scheme not in settings or server.hostname in _LOOPBACK:
        return None
    if proxy_bypass(server.netloc) or proxy_bypass(str(server.hostname)):
        return None

    def unusable(reason: str) -> InputError:
        return InputError(
            f"The proxy in {scheme.upper()}_PROXY cannot be used: {reason}, or add "
            f"{server.hostname} to NO_PROXY."
        )

    setting = settings[scheme]
    try:
        parts = urlsplit(setting if "://" in setting else f"http://{setting}")
        host = (parts.hostname or "").encode("idna")
        url = httpcore.URL(scheme=parts.scheme, host=host, port=parts.port, target="/")
    except ValueError:
        host = b""
    if not host:
        raise unusable("it has no valid host and port. Write it as http://HOST:PORT")
    if parts.scheme not in ("http", "https", "socks5", "socks5h"):
        raise unusable(f"its scheme is {parts.scheme}. Use http, https or socks5")
    if parts.scheme.startswith("socks") and not find_spec("socksio"):
        raise unusable("SOCKS needs another package. Run `pip install socksio`")
    name, password = (unquote(text or "").encode() for text in (parts.username, parts.password))
    return httpcore.Proxy(url, (name, password) if name or password else None)
