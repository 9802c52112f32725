# From the repository's root: docker build -f ops/deploy/Dockerfile -t runstone .
# The base is any Debian 12 or later with Python 3.11 or later and its venv module.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
COPY . /source
# Wheels put in ops/deploy/wheels are used. With PIP_NO_INDEX=1, nothing else is.
ARG PIP_NO_INDEX=0
RUN python3 -m venv /opt/runstone \
 && /opt/runstone/bin/pip install --no-cache-dir --find-links /source/ops/deploy/wheels \
        --constraint /source/requirements.lock /source

FROM ${BASE}
# bubblewrap is the sandbox where there is no Docker engine. A backup needs the pg_dump of the server's own
# version, and Debian has only one, so these come from the PostgreSQL project's packages.
ARG POSTGRES_CLIENTS="14 15 16 17 18"
RUN dpkg -s bubblewrap postgresql-client >/dev/null 2>&1 \
 || (apt-get update \
     && apt-get install -y --no-install-recommends bubblewrap ca-certificates gnupg postgresql-common \
     && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
     && apt-get install -y --no-install-recommends $(printf 'postgresql-client-%s ' $POSTGRES_CLIENTS) \
     && rm -rf /var/lib/apt/lists/*)
RUN useradd --uid 10001 --user-group --home-dir /var/lib/runstone runstone \
 && install -d -o runstone -g runstone -m 0700 /var/lib/runstone /var/cache/runstone
COPY --from=build /opt/runstone /opt/runstone
ENV PATH=/opt/runstone/bin:$PATH RUNSTONE_HOME=/var/lib/runstone XDG_CACHE_HOME=/var/cache/runstone
USER 10001:10001
WORKDIR /var/lib/runstone
EXPOSE 8420
ENTRYPOINT ["runstone"]
CMD ["serve", "--host", "0.0.0.0", "--no-worker"]
