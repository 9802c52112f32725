"""Throwaway databases on one real cluster."""

import contextlib
import itertools

from runstone.engine.log.database import own_connection
from runstone.engine.log.migrate import migrate


class Databases:
    def __init__(self, cluster_url):
        self._cluster_url = cluster_url
        self._numbers = itertools.count()

    async def prepare(self):
        # Nothing here must outlive the machine. Tests of durability start clusters of their own.
        await self._execute("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")
        await self._execute("CREATE DATABASE migrated")
        await migrate(self._url_of("migrated"))

    @contextlib.asynccontextmanager
    async def fresh(self, *, migrated=True):
        """Yields the URL of a new database, and drops it afterwards."""
        name = f"test_{next(self._numbers)}"
        await self._execute(f"CREATE DATABASE {name} TEMPLATE {'migrated' if migrated else 'template0'}")
        try:
            yield self._url_of(name)
        finally:
            await self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _url_of(self, name):
        return self._cluster_url.replace("/postgres?", f"/{name}?")

    async def _execute(self, *statements):
        async with own_connection(self._cluster_url) as connection:
            for statement in statements:
                await connection.execute(statement)
