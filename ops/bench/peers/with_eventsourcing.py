# mypy: ignore-errors
"""`eventsourcing` on PostgreSQL. It prints events a second, and leaves its own start-up out of that."""

import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

work, url = sys.argv[1:3]
events, writers = map(int, sys.argv[3:])


class Episode(Aggregate):
    def __init__(self) -> None:
        self.steps = 0

    @event("StepStarted")
    def start_step(self, step: int, case_id: str, private: bool) -> None:
        self.steps += 1


def write(steps: int, steps_in_a_commit: int) -> Episode:
    episode = Episode()
    for step in range(1, steps + 1):
        episode.start_step(step, f"case-{step}", False)
        if step % steps_in_a_commit == 0:
            application.save(episode)
    application.save(episode)
    return episode


address = urlsplit(url)
Application.name = f"bench_{uuid.uuid4().hex[:8]}"
settings = {
    "PERSISTENCE_MODULE": "eventsourcing.postgres",
    "POSTGRES_DBNAME": address.path[1:],
    "POSTGRES_HOST": parse_qs(address.query)["host"][0],
    "POSTGRES_USER": address.username,
    "POSTGRES_PASSWORD": "unused",
}
# Its quickest settings. Writers queue for one table lock, so more connections only slow it.
tuning = {"POSTGRES_POOL_SIZE": "4", "POSTGRES_ENABLE_DB_FUNCTIONS": "y"}
application = Application(env=settings if work == "append-untuned" else settings | tuning)
if work.startswith("append"):
    began = time.perf_counter()
    with ThreadPoolExecutor(writers) as threads:
        written = list(threads.map(write, [events // writers] * writers, [1] * writers))
    seconds = time.perf_counter() - began
    read = [application.repository.get(episode.id) for episode in written]
else:
    written = write(events, 1000)
    began = time.perf_counter()
    read = [application.repository.get(written.id)]
    seconds = time.perf_counter() - began
application.close()
if sum(episode.steps for episode in read) != events:
    sys.exit("Events were lost.")
print(events / seconds)
