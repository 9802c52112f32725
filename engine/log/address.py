"""Reads a database URL as libpq and the usual hosts write it, for asyncpg and for PostgreSQL's programs."""

import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

CONNECT_TIMEOUT_SECONDS = 5

_SCHEME = re.compile(r"(jdbc:)?postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_FORM = "write it as postgresql://USER:PASSWORD@HOST/NAME, with any / ? # [ or ] in the password %-encoded."
_VARIABLES = {
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
    "channel_binding": "PGCHANNELBINDING",
    "connect_timeout": "PGCONNECT_TIMEOUT",
}
# Both asyncpg and libpq take these as they stand.
_PASSED_ON = re.compile(
    r"host|port|dbname|user|passfile|service|options|target_session_attrs|krbsrvname|gsslib"
    r"|ssl(mode|cert|key|password|rootcert|crl|negotiation)|ssl_m(in|ax)_protocol_version"
)
# These tune a client that Runstone does not use: libpq, or one that a host's dashboard writes URLs for.
_WITHOUT_EFFECT = re.compile(
    r"keepalives(_\w+)?|tcp_user_timeout|client_encoding|fallback_application_name|load_balance_hosts"
    r"|ssl(compression|sni|keylogfile|certmode)|gss(encmode|delegation)|m(in|ax)_protocol_version"
    r"|supa|pgbouncer|schema|connection_limit|pool_\w+|socket_timeout|statement_cache_size|uselibpqcompat"
)
# Passing over one of these would drop a protection that the URL asks for.
_UNSUPPORTED = re.compile(
    r"(require_auth|requirepeer|sslcrldir|replication|oauth_\w+|scram_\w+)=.*|(gssencmode|sslcertmode)=require"
)


class UnusableUrl(Exception):
    """Says why, and never quotes a password."""


@dataclass(frozen=True)
class Address:
    """`settings` are the URL's other parameters, which name settings of the session."""

    user: str
    password: str | None
    hosts: str
    path: str
    parameters: dict[str, str]
    settings: dict[str, str]
    connect_timeout: int

    def url(self, host: str | None = None) -> str:
        """With no password. It names every host, unless one is chosen."""
        user, query = self.user and f"{self.user}@", urlencode(self.parameters, quote_via=quote)
        return f"postgresql://{user}{host or self.hosts}{self.path}{query and '?'}{query}"


def read_address(url: str) -> Address:
    try:
        if not (scheme := _SCHEME.match(url := url.strip())):
            raise UnusableUrl(_FORM)
        parts = urlsplit(f"//{url[scheme.end() :]}")
        given = dict(parse_qsl(parts.query, strict_parsing=True))
    except ValueError:
        raise UnusableUrl(_FORM) from None
    account, _, hosts = parts.netloc.rpartition("@")
    user, _, password = account.partition(":")
    if "@" in parts.path + parts.fragment or re.search(r":(?!\d*(,|$))", re.sub(r"\[.*?\]", "", hosts)):
        raise UnusableUrl(_FORM)
    for name, value in given.items():
        if _UNSUPPORTED.fullmatch(f"{name}={value}"):
            raise UnusableUrl(f"Runstone cannot honour its {name}. Remove it, and use sslmode=verify-full.")
    _unalias(given)
    for name, variable in _VARIABLES.items():
        if os.environ.get(variable):
            given.setdefault(name, os.environ[variable])
    _choose_verification(given)
    # The driver checks a certificate against the name that it dials, so verify-full keeps the name.
    if (number := given.pop("hostaddr", "")) and given.get("sslmode") != "verify-full":
        hosts = (f"[{number}]" if ":" in number else number) + "".join(re.findall(r":\d+$", hosts))
    password, timeout = given.pop("password", unquote(password)), _seconds(given.pop("connect_timeout", "0"))
    parameters = {name: given.pop(name) for name in list(given) if _PASSED_ON.fullmatch(name)}
    settings = {name: value for name, value in given.items() if not _WITHOUT_EFFECT.fullmatch(name)}
    user = quote(unquote(user), safe="")
    return Address(user, password or None, hosts, parts.path, parameters, settings, timeout)


def _unalias(given: dict[str, str]) -> None:
    """Other clients' spellings become libpq's."""
    if "database" in given:
        given["dbname"] = given.pop("database")
    if given.pop("sslaccept", "") == "strict":
        given["sslmode"] = "verify-full"
    if mode := given.pop("ssl", "") or given.pop("requiressl", ""):
        modes = {"true": "require", "1": "require", "false": "disable", "0": "prefer"}
        given.setdefault("sslmode", modes.get(mode.lower(), mode))
    if given.get("sslmode") == "no-verify":
        given["sslmode"] = "require"


def _choose_verification(given: dict[str, str]) -> None:
    mode, roots = given.get("sslmode", "prefer"), given.get("sslrootcert")
    # asyncpg has no channel binding. A verified certificate keeps out the same man in the middle.
    must_verify = given.pop("channel_binding", "") == "require" or roots == "system"
    if must_verify and mode == "disable":
        raise UnusableUrl("channel_binding=require and sslrootcert=system need TLS, and sslmode is disable.")
    if must_verify and not mode.startswith("verify-"):
        mode = given["sslmode"] = "verify-ca"
    has_own_roots = Path(os.path.expanduser("~/.postgresql/root.crt")).exists()  # noqa: PTH111
    if roots == "system" or (mode.startswith("verify-") and not roots and not has_own_roots):
        if not (bundle := ssl.get_default_verify_paths().cafile):
            raise UnusableUrl("this machine has no trusted certificates. Name a file of them in sslrootcert.")
        # Anyone can get a certificate from a public authority, so only the name in it proves anything.
        given.update(sslmode="verify-full", sslrootcert=bundle)
    for name in ("sslrootcert", "sslcert", "sslkey", "sslcrl"):
        if name in given and given.get("sslmode") != "disable":
            given[name] = os.path.expanduser(given[name])  # noqa: PTH111
            if not os.access(given[name], os.R_OK):
                raise UnusableUrl(f"its {name}, {given[name]}, cannot be read.")


def _seconds(text: str) -> int:
    """To libpq, 0 means no limit. Here every wait has one."""
    try:
        return seconds if (seconds := int(text)) > 0 else CONNECT_TIMEOUT_SECONDS
    except ValueError:
        raise UnusableUrl("its connect_timeout must be a whole number of seconds.") from None
