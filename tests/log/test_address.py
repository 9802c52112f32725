import ssl

import pytest

from runstone.engine.log.address import UnusableUrl, read_address

SYSTEM = {"sslmode": "verify-full", "sslrootcert": ssl.get_default_verify_paths().cafile}


@pytest.mark.parametrize(
    ("query", "parameters"),
    [
        ("sslmode=verify-full", SYSTEM),
        ("sslrootcert=system", SYSTEM),
        ("sslmode=verify-ca", SYSTEM),
        ("sslmode=require&channel_binding=require", SYSTEM),
        (
            f"channel_binding=require&sslrootcert={__file__}",
            {"sslmode": "verify-ca", "sslrootcert": __file__},
        ),
        ("channel_binding=prefer&gssencmode=disable&keepalives_idle=5&sslsni=1", {}),
        ("sslmode=require&supa=base-pooler.x&pgbouncer=true&schema=public", {"sslmode": "require"}),
        ("ssl=true&options=endpoint%3Dep-1", {"sslmode": "require", "options": "endpoint=ep-1"}),
    ],
)
def test_what_hosts_put_in_a_url_is_understood(query, parameters, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))

    address = read_address(f"postgres://u:p@db.example/x?{query}")

    assert (address.parameters, address.settings) == (parameters, {})


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:a%40b%2F@h:6/x",
        " postgresql+asyncpg://u:a@b%2F@h:6/x\n",
        "jdbc:postgresql://u@h:6/x?password=a%40b/",
    ],
)
def test_the_password_is_kept_apart_from_the_url_that_programs_get(url):
    address = read_address(url)

    assert (address.url(), address.password) == ("postgresql://u@h:6/x", "a@b/")


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("mysql://u:secret@h/x", "postgresql://"),
        ("postgresql://u:secret/1@h/x", "%-encoded"),
        ("postgresql://u:secret#1@h/x", "%-encoded"),
        ("postgresql://u:secret?1@h/x", "%-encoded"),
        ("postgresql://u:secret@h/x?connect_timeout=soon", "connect_timeout"),
        ("postgresql://u:secret@h/x?sslrootcert=/absent.pem", "/absent.pem"),
        ("postgresql://u:secret@h/x?require_auth=scram-sha-256", "require_auth"),
        ("postgresql://u:secret@h/x?sslmode=disable&channel_binding=require", "need TLS"),
    ],
)
def test_a_url_that_cannot_be_honoured_is_refused_without_its_password(url, named):
    with pytest.raises(UnusableUrl, match=named) as refusal:
        read_address(url)

    assert "secret" not in str(refusal.value)
