#!/usr/bin/env bash
# Installs whatever is missing, and says what that is.
#   run    Runstone, PostgreSQL and a sandbox
#   tools  Runstone and the Python tools for developing it
#   test   all of those, a browser, nginx, PgBouncer and a second PostgreSQL
# System packages are installed only by root, and only with apt. Anyone else is told what to install.
set -euo pipefail
cd "$(dirname "$0")/.."

purpose=${1:-}
PATH=$PATH:/usr/sbin:/sbin

has() { command -v "$1" >/dev/null; }
exists() { compgen -G "$1" >/dev/null; }
may_install() { [ "$(id -u)" = 0 ] && has apt-get; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || { echo "$output" | tail -n 30 >&2; return 1; }
}

apt_install() {
  echo "Installing with apt: $*"
  # One unreachable source need not matter, so the install decides.
  quietly apt-get update || true
  DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends --no-remove \
    -o DPkg::Lock::Timeout=120 "$@"
}

has_postgres() {
  has initdb || exists '/usr/lib/postgresql/*/bin/initdb' || exists '/usr/pgsql-*/bin/initdb' ||
    exists '/opt/homebrew/opt/postgresql*/bin/initdb' || exists '/usr/local/opt/postgresql*/bin/initdb' ||
    exists '/Applications/Postgres.app'
}

missing_packages() {
  if [ "$purpose" = test ] || [ -z "${RUNSTONE_DATABASE_URL:-}" ]; then has_postgres || echo postgresql; fi
  if ! has dockerd && [ -z "${DOCKER_HOST:-}" ] && ! docker version >/dev/null 2>&1; then
    # Debian's engine cannot be installed beside Docker's own client package.
    dpkg -s docker-ce-cli >/dev/null 2>&1 || echo docker.io
    if grep -qs Y /sys/module/apparmor/parameters/enabled; then has apparmor_parser || echo apparmor; fi
  fi
  if [ "$(uname)" = Linux ]; then has bwrap || echo bubblewrap; fi
  if [ "$purpose" = test ]; then has chromium || has chromium-browser || echo chromium; fi
  if [ "$purpose" = test ]; then has curl || echo curl; fi
  if [ "$purpose" = test ]; then has nginx || echo nginx; has pgbouncer || echo pgbouncer; fi
}

set_up_system() {
  local missing
  missing=$(missing_packages | xargs)
  if [ -n "$missing" ] && may_install; then
    # shellcheck disable=SC2086
    apt_install $missing
  elif [ -n "$missing" ]; then
    if has apt-get; then
      echo "Missing system packages. Install them with: sudo apt-get install $missing" >&2
    else
      echo "Missing: ${missing/docker.io/Docker}. Install them with your system's package manager." >&2
    fi
    # Running may not need them all, and Runstone says so when it does. The tests do.
    [ "$purpose" != test ] || return 1
  fi
  ops/docker-engine.sh start
}

# The test of `runstone database upgrade` needs two major versions, and a distribution packages one.
install_second_postgres() {
  local folder=$HOME/.cache/runstone-tests/postgresql majors
  # Root's PostgreSQL runs under another account, which cannot enter root's home.
  [ "$(id -u)" != 0 ] || folder=/opt/runstone-tests/postgresql
  majors=$(PATH=$PATH:$folder/bin .venv/bin/python -c '
from runstone.engine.log.binaries import installed_binaries
print(*{found.version for found in installed_binaries()})')
  [ "$(wc -w <<<"$majors")" -lt 2 ] || return 0
  local wanted=$((majors == 18 ? 17 : 18))
  if ! has micromamba; then
    echo "The tests need a second major version of PostgreSQL. Install micromamba and run this again," >&2
    echo "or install PostgreSQL $wanted yourself and add its bin folder to the end of PATH." >&2
    return 1
  fi
  echo "Installing PostgreSQL $wanted into $folder with micromamba."
  quietly micromamba create --yes --prefix "$folder" --channel conda-forge "postgresql=$wanted"
}

find_python() {
  local python
  for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
    if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  return 1
}

make_environment() {
  local python
  if ! find_python >/dev/null && may_install; then apt_install python3 python3-venv ca-certificates; fi
  if ! python=$(find_python); then
    echo "Runstone needs Python 3.11 or later, with its venv module (python3-venv on Debian)." >&2
    echo "Install it, or name it with PYTHON=/path/to/python." >&2
    return 1
  fi
  echo "Making .venv with $("$python" --version)."
  "$python" -m venv .venv
  quietly .venv/bin/python -m pip install --constraint requirements.lock uv
}

install_python_packages() {
  local group=dev stamp wanted index
  if [ "$purpose" = run ]; then group=""; fi
  stamp=.venv/installed-${group:-runstone}
  wanted=$(pwd | cat - pyproject.toml requirements.lock | cksum)
  if [ -x .venv/bin/runstone ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then return; fi
  echo "Installing Runstone${group:+ and its development tools} into .venv, as pinned in requirements.lock."
  # uv does not read pip's settings, where a company's mirror is usually named.
  index=${PIP_INDEX_URL:-$(.venv/bin/python -m pip config get global.index-url 2>/dev/null || true)}
  if [ -n "$index" ]; then export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$index}; fi
  quietly .venv/bin/uv pip install --python .venv/bin/python --constraint requirements.lock \
    --compile-bytecode --editable . ${group:+--group "$group"}
  # Where Python may not write bytecode itself, every command would otherwise compile what it imports.
  .venv/bin/python -m compileall -q api cli engine projections sandbox src/runstone/__init__.py
  echo "$wanted" >"$stamp"
}

case "$purpose" in
  run | tools | test) ;;
  *) echo "usage: $0 run|tools|test" >&2; exit 2 ;;
esac

[ -x .venv/bin/uv ] || make_environment
install_python_packages &
python_packages=$!
trap wait EXIT
[ "$purpose" = tools ] || set_up_system
wait "$python_packages"
[ "$purpose" != test ] || install_second_postgres
