"""One configured provider: its address, its credentials, and a single HTTP exchange with it."""

import base64
import re
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import TypeVar
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

from runstone.engine.providers.adapters.registry import ADAPTERS
from runstone.engine.providers.failure import Fault, ProviderFailure
from runstone.engine.providers.redaction import Secrets
from runstone.engine.providers.settings import ProviderSettings, with_usual_address

CONNECT_SECONDS = 5

T = TypeVar("T")

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


def open_session() -> aiohttp.ClientSession:
    # No pool limit: each provider's slots bound its connections.
    connector = aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive_socket)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


class Endpoint:
    """Raises a fatal ProviderFailure if the provider's key or address cannot be used."""

    def __init__(self, name: str, provider: ProviderSettings, environ: Mapping[str, str]) -> None:
        self.name = name
        self.provider = provider = with_usual_address(provider, environ)
        self.protocol = ADAPTERS[provider.type]
        # Anything but a conventional variable name may be a key, pasted there by mistake.
        variable = provider.api_key_env or ""
        self.key_variable = variable if variable.isupper() else "the variable that api_key_env names"
        key = self._key(environ)
        try:
            url = URL(provider.base_url or "")
            self._proxy = _proxy_for(url, environ)
        except ValueError:
            raise self._misconfigured("bad_settings", "its base_url or proxy is not a valid URL") from None
        self.origin = str(url.origin())
        self._base = url.with_user(None)
        self._headers = {"Content-Type": "application/json", "User-Agent": "runstone"}
        self._headers |= self.protocol.headers(key)
        basic = None
        if url.user or url.password:
            if "Authorization" in self._headers:
                raise self._misconfigured("bad_settings", "it has both a key and a login in its base_url")
            basic = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            self._headers["Authorization"] = f"Basic {basic}"
        proxy_password = self._proxy.password if self._proxy else None
        self.secrets = Secrets([key, basic, url.password or url.user, proxy_password, *url.query.values()])
        self._timeout = aiohttp.ClientTimeout(
            total=provider.max_reply_seconds, sock_read=provider.timeout_seconds, connect=CONNECT_SECONDS
        )

    async def exchange(
        self,
        session: aiohttp.ClientSession,
        path: str,
        body: bytes | None,
        receive: Callable[[aiohttp.ClientResponse], Awaitable[T]],
        **headers: str,
    ) -> T:
        """POST the body, or GET without one. Raises a Fault if the connection fails or a timeout ends it."""
        try:
            async with session.request(
                "GET" if body is None else "POST",
                _joined(self._base, path),
                data=body,
                headers=self._headers | headers,
                proxy=self._proxy,
                timeout=self._timeout,
                allow_redirects=False,
            ) as response:
                return await receive(response)
        except aiohttp.ConnectionTimeoutError:
            raise Fault("connect_timeout") from None
        except aiohttp.SocketTimeoutError:
            raise Fault("timeout") from None
        except TimeoutError:
            raise Fault("overtime") from None
        except aiohttp.ClientSSLError as error:
            raise Fault("tls_failed", str(error)) from None
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, aiohttp.InvalidURL) as error:
            raise Fault("unreachable", str(error)) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            raise Fault("connection_lost") from None

    def _key(self, environ: Mapping[str, str]) -> str | None:
        if self.provider.api_key_env is None:
            return None
        key = environ.get(self.provider.api_key_env, "").strip()
        if not key:
            raise self._misconfigured("bad_key", f"{self.key_variable} is not set where Runstone runs")
        if not (key.isascii() and key.isprintable()):
            raise self._misconfigured("bad_key", f"{self.key_variable} holds a character that no key has")
        return key

    def _misconfigured(self, code: str, problem: str) -> ProviderFailure:
        return ProviderFailure(code, f"The provider {self.name!r} cannot be called: {problem}.", fatal=True)


@lru_cache(maxsize=256)
def _joined(base: URL, path: str) -> URL:
    path, _, query = path.partition("?")
    return base.with_path(base.raw_path.rstrip("/") + path, encoded=True, keep_query=True).extend_query(query)


def _proxy_for(url: URL, environ: Mapping[str, str]) -> URL | None:
    """Chosen once, because aiohttp's `trust_env` costs a trip to a thread on every request."""
    proxy, exempt = (
        environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY", "")
        for name in (url.scheme, "no")
    )
    host = url.host or ""
    if (
        not proxy
        or _LOOPBACK.fullmatch(host)
        or proxy_bypass_environment(f"{host}:{url.port}", {"no": exempt})
    ):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


def _kept_alive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """A model can think for minutes in silence, and routers drop connections that look idle."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
    return connection
