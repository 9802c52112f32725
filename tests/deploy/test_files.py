from pathlib import Path

import kubernetes_validate
import msgspec
import yaml

from runstone.engine.settings import Settings

ROOT = Path(__file__).parents[2]


def test_the_kubernetes_manifests_fit_their_schemas():
    files = (ROOT / "ops/deploy/kubernetes").glob("*.yaml")
    resources = [resource for file in files for resource in yaml.safe_load_all(file.read_text())]
    for resource in resources:
        kubernetes_validate.validate(resource, "1.33", strict=True)
    [settings] = [resource["data"] for resource in resources if resource["kind"] == "ConfigMap"]
    assert msgspec.toml.decode(settings["runstone.toml"], type=Settings).sandbox.backend == "bubblewrap"


def test_only_workers_reach_docker_under_compose():
    services = yaml.safe_load((ROOT / "ops/deploy/compose.yaml").read_text())["services"]
    assert [name for name, service in services.items() if "docker.sock" in str(service)] == ["worker"]


def test_every_setting_is_in_the_manual_with_its_default():
    manual = (ROOT / "docs/reference/settings.md").read_text()
    for table, keys in msgspec.to_builtins(Settings()).items():
        assert f"[{table}" in manual
        if table != "sandbox":
            for key, default in keys.items():
                assert f"| `{key}` | `{str(default).lower()}` |" in manual
