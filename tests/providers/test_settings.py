import msgspec
import pytest
from yarl import URL

from runstone.engine.domain.generation import GenerationSettings
from runstone.engine.errors import InvalidInput
from runstone.engine.providers.endpoint import _proxy_for
from runstone.engine.providers.settings import (
    Price,
    ProviderSettings,
    check_settings,
    configured_providers,
    price_of,
    provider_named,
    split_model,
)


def test_the_usual_variables_make_providers_with_no_table():
    providers = configured_providers(
        {}, {"OPENAI_API_KEY": "a", "GEMINI_API_KEY": "b", "ANTHROPIC_API_KEY": ""}
    )
    assert {name: (provider.api_key_env, provider.concurrency) for name, provider in providers.items()} == {
        "openai": ("OPENAI_API_KEY", 32),
        "google-ai": ("GEMINI_API_KEY", 32),
        "ollama": (None, 2),
    }


def test_a_table_with_its_own_address_never_borrows_the_usual_key():
    table = ProviderSettings(type="openai", base_url="http://127.0.0.1:1/v1")
    assert configured_providers({"openai": table}, {"OPENAI_API_KEY": "a"})["openai"].api_key_env is None


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("gpu.test", "http://gpu.test:11434"),
        ("::", "http://[::1]:11434"),
        ('"https://gpu.test/ollama/"', "https://gpu.test/ollama"),
    ],
)
def test_ollama_host_is_read_as_people_write_it(host, url):
    assert configured_providers({}, {"OLLAMA_HOST": host})["ollama"].base_url == url


def test_a_bad_address_is_refused_by_its_variables_name():
    with pytest.raises(InvalidInput, match="OPENAI_BASE_URL"):
        configured_providers({}, {"OPENAI_BASE_URL": "gpu.test/v1"})


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({"type": "openai-compatible"}, "needs a base_url"),
        ({"type": "openai", "base_url": "gpu.test"}, "http://"),
        ({"type": "openai", "api_key": "sk"}, "unknown field"),
        ({"type": "openai", "concurrency": 0}, "concurrency"),
        ({"type": "openai", "context_tokens": 9}, "ollama"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, problem):
    with pytest.raises(msgspec.ValidationError, match=problem):
        msgspec.convert(table, ProviderSettings)


def test_a_models_name_keeps_its_own_colons():
    assert split_model("ollama:hf.co/lab/big:Q4") == ("ollama", "hf.co/lab/big:Q4")


@pytest.mark.parametrize("model", ["gpt", ":gpt", "openai:", "openai: gpt", "openai:a\nb", "a:" + "b" * 200])
def test_a_malformed_model_is_refused(model):
    with pytest.raises(InvalidInput):
        split_model(model)


@pytest.mark.parametrize(("name", "remedy"), [("anthropic", "ANTHROPIC_API_KEY"), ("lab", "providers.lab")])
def test_an_unknown_provider_is_refused_with_its_remedy(name, remedy):
    with pytest.raises(InvalidInput, match=remedy):
        provider_named(configured_providers({}, {}), name)


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        ("anthropic", {"seed": 1}),
        ("anthropic", {"temperature": 1.5}),
        ("openai", {"context_tokens": 512}),
        ("openai", {"stop": tuple("abcde")}),
        ("ollama", {"reasoning_effort": "minimal"}),
    ],
)
def test_a_setting_that_a_provider_lacks_is_refused_not_dropped(kind, setting):
    with pytest.raises(InvalidInput, match=kind):
        check_settings(kind, GenerationSettings(**setting))


@pytest.mark.parametrize(
    ("url", "proxied"),
    [("https://far.test", True), ("https://gpu.near.test", False), ("https://[::1]", False)],
)
def test_the_proxy_is_chosen_unless_the_host_is_exempt_or_this_machine(url, proxied):
    proxy = _proxy_for(URL(url), {"HTTPS_PROXY": "proxy.test:3128", "no_proxy": ".near.test"})
    assert proxy == (URL("http://proxy.test:3128") if proxied else None)


def test_a_model_has_a_price_only_where_its_provider_lists_one():
    providers = {"lab": ProviderSettings(type="ollama", prices={"big:8b": Price(1, 2)})}
    assert (price_of(providers, "lab:big:8b"), price_of(providers, "lab:big")) == (Price(1, 2), None)
