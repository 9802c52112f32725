#!/usr/bin/env bash
# Starts or stops a private Docker engine, for machines where none is running.
# Runstone looks for its socket after DOCKER_HOST and the usual ones.
set -euo pipefail

run=/run/runstone
data=/var/lib/runstone/docker
socket=$run/docker.sock

answers() { docker "$@" version >/dev/null 2>&1; }

start() {
  if answers; then echo "Using the Docker engine that is already running."; return; fi
  if [ -n "${DOCKER_HOST:-}" ]; then echo "DOCKER_HOST is set, but no engine answers there." >&2; return 1; fi
  if answers --host "unix://$socket"; then echo "Using the private Docker engine at $socket."; return; fi
  if [ "$(id -u)" != 0 ] || ! command -v dockerd >/dev/null; then
    echo "No Docker engine answers, and only root can start one. Programs will run under bubblewrap."
    return
  fi
  echo "Starting a private Docker engine at $socket, with no network. 'make stop' stops it."
  mkdir -p "$run" "$data"
  rm -f "$run/docker.pid"
  setsid dockerd --host "unix://$socket" --data-root "$data" --exec-root "$run/exec" --pidfile "$run/docker.pid" \
    --bridge none --iptables=false --ip-forward=false --ip-masq=false </dev/null >"$run/docker.log" 2>&1 &
  for _ in $(seq 150); do
    if answers --host "unix://$socket"; then return; fi
    kill -0 $! 2>/dev/null || break
    sleep 0.2
  done
  tail -n 5 "$run/docker.log" >&2
  echo "The engine did not start; see $run/docker.log. Programs will run under bubblewrap." >&2
}

stop() {
  answers --host "unix://$socket" || return 0
  pid=$(cat "$run/docker.pid")
  kill "$pid"
  while [ -e "$run/docker.pid" ] && kill -0 "$pid" 2>/dev/null; do sleep 0.2; done
  echo "Stopped the private Docker engine."
}

case "${1:-}" in
  start | stop) "$1" ;;
  *) echo "usage: $0 start|stop" >&2; exit 2 ;;
esac
