# For an engine with no bridge network. Everything listens on the host's loopback, on ports 5432 and 8420.
x-host: &host
  network_mode: host
  extra_hosts: ["postgres:127.0.0.1"]

services:
  postgres:
    <<: *host
    command: [postgres, --max_connections=200, --max_wal_size=2GB, --listen_addresses=127.0.0.1]
  api:
    <<: *host
    command: [serve, --no-worker]
    ports: !reset []
  worker:
    <<: *host
    command: [worker]
