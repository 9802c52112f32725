# PostgreSQL, the API and workers on one host. See docs/how-to/operations.md.
name: runstone

x-runstone: &runstone
  image: ${RUNSTONE_IMAGE:-runstone}
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  env_file:
    - path: providers.env
      required: false
  depends_on:
    postgres:
      condition: service_healthy

x-database: &database
  RUNSTONE_DATABASE_URL: postgresql://runstone@postgres/runstone
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}

x-settings: &settings ${RUNSTONE_SETTINGS:-./runstone.toml}:/var/lib/runstone/runstone.toml:ro

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:15-bookworm}
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: runstone
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
      POSTGRES_INITDB_ARGS: --data-checksums
      # The image's own folder for data moved in version 18. This one is the same in every version.
      PGDATA: /database
    command: [postgres, --max_connections=200, --max_wal_size=2GB]
    volumes: ["database:/database"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=runstone]
      interval: 2s
      retries: 60

  api:
    <<: *runstone
    environment:
      <<: *database
      RUNSTONE_PUBLIC_URL: ${RUNSTONE_PUBLIC_URL:-http://127.0.0.1:8420}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports: ["127.0.0.1:8420:8420"]
    volumes: ["home:/var/lib/runstone", *settings]
    healthcheck:
      test: [CMD, python3, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
      interval: 5s
      start_period: 60s

  # Whoever reaches the Docker socket controls the host, so only this service has it. It has no signing key.
  worker:
    <<: *runstone
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9420"]
    environment: *database
    group_add: ["${DOCKER_GID:?Set DOCKER_GID in .env to the group of the Docker socket}"]
    volumes:
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - /var/cache/runstone
      - *settings

volumes:
  database:
  home:
