#!/bin/bash
# Has a built image serve a sandboxed run under Compose, backs it up, and then removes all that it made.
# COMPOSE names the Compose command. The arguments go to it, such as: -f compose.host-network.yaml
set -euo pipefail
cd "$(dirname "$0")"

export DOCKER_SOCKET=${DOCKER_SOCKET:-/var/run/docker.sock}
DOCKER_GID=$(stat -c %g "$DOCKER_SOCKET")
POSTGRES_PASSWORD=$(openssl rand -hex 24)
RUNSTONE_SETTINGS=$(mktemp)
export DOCKER_GID POSTGRES_PASSWORD RUNSTONE_SETTINGS
read -ra command <<<"${COMPOSE:-docker compose}"
command+=(--project-name "runstone-smoke-$$" -f compose.yaml "$@")
compose() { "${command[@]}" "$@"; }
runstone() { compose exec -T api runstone "$@"; }
finish() {
    [ $? = 0 ] || compose logs --tail 20
    compose down --volumes
    rm "$RUNSTONE_SETTINGS"
}
trap finish EXIT

chmod 644 "$RUNSTONE_SETTINGS"
cat >"$RUNSTONE_SETTINGS" <<'TOML'
[providers.lab]
type = "openai-compatible"
base_url = "http://127.0.0.1:18420/v1"
TOML
compose up --detach --wait

# A scripted model beside the worker, which answers with the example's own solution.
example=$(compose exec -T api python3 -c 'import runstone; print(runstone.__path__[0])')/examples/sort-numbers
compose exec --detach worker python3 -c '
import asyncio, pathlib, sys
from runstone.engine.providers.scripted import scripted_endpoint
async def main():
    reply = "```python\n" + pathlib.Path(sys.argv[1]).read_text() + "```"
    async with scripted_endpoint(lambda *_: reply, port=18420):
        await asyncio.Future()
asyncio.run(main())' "$example/solution.py"

for _ in $(seq 60); do
    [[ $(compose logs worker) == *"sandbox ready"* ]] && break
    sleep 1
done
compose logs worker | grep "sandbox ready"
[ "$(compose exec -T worker id -u)" != 0 ]
compose exec -T api test ! -e /var/run/docker.sock

runstone challenge publish "$example"
runstone episode start sort-numbers --model lab:solver --json |
    compose exec -T api python3 -c 'import json, sys; run = json.load(sys.stdin); assert run["score"] == 100, run'
runstone leaderboard sort-numbers
runstone audit export --out /tmp/log.jsonl
runstone audit verify /tmp/log.jsonl --key "$(runstone audit key)"
runstone backup create /tmp/backup
echo "The image served a run."
