import re
from pathlib import Path

import yaml
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from tests.support.deployment import eventually, quiz

DEPLOY = Path(__file__).parents[2] / "ops" / "deploy"


async def scrape(api):
    reply = await api.call("GET", "/metrics")
    assert (reply.status, reply.headers["content-type"].split(";")[0]) == (200, "text/plain")
    families = text_string_to_metric_families(reply.text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_metrics_need_a_key_of_any_scope(deployment):
    assert (await deployment.anonymous.call("GET", "/metrics")).status == 401
    assert ("runstone_log_events",) in await scrape(await deployment.user("other", ["read:challenges"]))


async def test_gauges_follow_the_queue_the_workers_and_signing(deploy):
    deployment = await deploy(worker=False)
    owner = await deployment.user("owner")
    # A notary that is waiting for its turn signs nothing.
    async with deployment.platform.notary._turn:
        await owner.publish(quiz())
        await owner.start("quiz")
        seen = await scrape(owner)
    assert (seen["runstone_queue_depth", "queued"], seen["runstone_workers", "none"]) == (1, 0)
    assert 0 < seen["runstone_checkpoint_age_seconds",] < 180
    await deployment.platform.notary.checkpoint()
    assert (await scrape(owner))["runstone_checkpoint_age_seconds",] == 0


async def test_every_metric_that_an_alert_or_the_autoscaler_names_is_served(deployment):
    owner = await deployment.user("owner")
    await owner.publish(quiz())
    deployment.model.answer = lambda *_: web.Response(status=500)
    await owner.run("quiz")
    await eventually(lambda: deployment.platform.pool.fetchval("SELECT count(*) FROM workers"))
    seen = await scrape(owner)
    rules = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"][0]["rules"]
    texts = [rule["expr"] for rule in rules] + [(DEPLOY / "kubernetes" / "worker.yaml").read_text()]
    named = set(re.findall(r"runstone_\w+", " ".join(texts)))
    assert named
    assert named <= {name for name, *_ in seen}
    assert seen["runstone_workers", "none"] == 1
