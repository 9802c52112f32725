"""Taking exports from a test's server, and signing doctored ones as a dishonest operator could."""

import json
from collections import Counter
from hashlib import sha256
from io import BytesIO
from unittest.mock import patch

import msgspec

from runstone.engine.audit import records, replaying, verifying
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain.events import chain
from runstone.engine.proof.leaves import cover_of
from runstone.engine.proof.notes import PublicKey, sign
from runstone.engine.proof.statements import Checkpoint


async def export(api, **subject):
    reply = await api.call("GET", "/api/audit/export", **subject)
    assert reply.status == 200, reply.text
    return reply.text.encode()


async def key_of(api):
    return PublicKey.parse((await api.get("/api/audit/key"))["key"])


async def checkpoint_of(api):
    return Checkpoint.parse((await api.get("/api/audit/checkpoint"))["note"])


def verify(data, key, *kept):
    return verifying.verify(BytesIO(data), key, kept)


async def replay(data, **options):
    """Unless it runs programs, it is done again as a large export would be, and must find the same."""
    report = await replaying.replay(BytesIO(data), **options)
    if "reruns" not in options:
        with small_shelves(1):
            again = await replaying.replay(BytesIO(data), **options)
        assert (again.counts, again.boards, again.timeline) == (report.counts, report.boards, report.timeline)
        assert (again.verified, set(again.mismatches)) == (report.verified, set(report.mismatches))
    return report


def small_shelves(size):
    usual = Shelf.__init__
    return patch.object(Shelf, "__init__", lambda shelf, _=0, shared=(): usual(shelf, size, shared))


def lines_of(data):
    return [line + b"\n" for line in data.split(b"\n")[:-1]]


def events_of(data):
    return [line for line in map(json.loads, lines_of(data)) if "position" in line]


def said(report):
    return "\n".join(finding.message for finding in report.mismatches)


async def doctored(deployment, data, change=lambda _: None, hide=lambda _: False):
    """Passes each shown event through `change`, hides those that `hide` picks, and signs again."""
    lines, counts, gaps = [], Counter(), set()
    for text in lines_of(data)[:-2]:
        if text.startswith(b'{"position"'):
            change(line := msgspec.json.decode(text, type=records.EventLine))
            row = (await deployment.platform.log.read_versions(line.stream, [line.version]))[line.version]
            if hide(line):
                gaps.add(line.stream)
                time = chain.time_commitment(row.salt, row.time_us)
                cover = cover_of(time, row.hash, row.previous_hash, row.wire_type, row.body, marked=True)
                line = records.HiddenLine(line.position, cover)
            else:
                line.previous = row.previous_hash if line.stream in gaps else line.previous
                counts[line.omitted if line.salt else "sealed"] += 1
            text = records.encode_lines([line])
        counts["hidden"] += text.startswith(b'{"hidden"')
        lines.append(text)
    signed = b"".join(lines) + records.encode_lines([records.Withheld.of(counts)])
    keys = await deployment.platform.notary.keys()
    note = sign(records.signature_text(sha256(signed).digest()), keys.signer)
    return signed + records.encode_lines([records.Signature(note)])


def seal(line):
    line.body_commitment = sha256(line.salt + bytes(line.body)).digest()
    line.time_commitment, line.time_us = sha256(line.salt + line.time_us.to_bytes(8)).digest(), 0
    line.salt = line.content_salt = line.omitted = None
    line.body = line.content = records.ABSENT
