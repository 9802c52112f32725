"""A checker that knows only docs/reference/export-format.md, and none of Runstone's code."""

from base64 import b64decode
from hashlib import sha256

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tests.audit.exports import doctored, export, lines_of
from tests.released.stored import EPISODES, as_user, unzipped

ZERO = bytes(32)


def hashed(*parts):
    return sha256(b"".join(parts)).digest()


def root(leaves):
    if len(leaves) == 1:
        return leaves[0]
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return hashed(b"\1", root(leaves[:split]), root(leaves[split:]))


def signed_lines(note, key):
    text, signature = note.split("\n\n")
    public = Ed25519PublicKey.from_public_bytes(b64decode(key.split("+", 2)[2])[1:])
    public.verify(b64decode(signature.split()[-1])[4:], f"{text}\n".encode())
    return text.split("\n")


def hash_and_cover(event, raw, previous, marked):
    if "salt" in event:
        salt = b64decode(event["salt"])
        body, time = hashed(salt, raw["body"]), hashed(salt, event["time_us"].to_bytes(8))
    else:
        body, time = b64decode(event["body_commitment"]), b64decode(event["time_commitment"])
    content = b64decode(event.get("content_commitment", "")) or ZERO
    if "content" in event:
        assert hashed(b64decode(event["content_salt"]), raw["content"]) == content
    own = hashed(previous, body, content, "{stream} {version} {type}".format(**event).encode())
    veil = hashed(time, own)
    if not marked:
        return own, time + own
    if previous != ZERO:
        return own, b"\1" + previous + veil
    key = event["body"]["spec"]["challenge"]["digest"].encode() if is_creation(event) else own
    if event["type"].startswith("trial_opened/") and event["body"]["private"]:
        key = b"private trial"
    return own, b"\2" + hashed(key, veil) + veil


def is_creation(event):
    return event["type"].startswith("created/")


def check(data):
    """Returns the positions of the subject's events that are hidden."""
    lines, heads, covers, left_out = lines_of(data), {}, [], []
    header, *records, signature = map(msgspec.json.decode, lines)
    subject, marked_from = header["subject"], header.get("marked_from", float("inf"))
    whole, digests = {subject["episode"] or subject["challenge"]}, []
    for each, line in zip(records, lines[1:-1], strict=True):
        marked = len(covers) >= marked_from
        if "hidden" in each:
            covers.append(cover := b64decode(each["cover"]))
            assert len(cover) == 64 + marked
            marks = [b"\1" + heads[stream] for stream in whole & heads.keys()]
            marks += [b"\2" + hashed(digest.encode(), cover[33:]) for digest in digests]
            left_out += [each["hidden"]] if marked and cover[:33] in marks else []
        elif "position" in each:
            stream, raw = each["stream"], msgspec.json.decode(line, type=dict[str, msgspec.Raw])
            previous = b64decode(each.get("previous", "")) or heads.get(stream, ZERO)
            heads[stream], cover = hash_and_cover(each, raw, previous, marked)
            covers.append(cover)
            whole |= {stream} if is_creation(each) or stream.startswith("tr_") else set()
            assert stream not in whole or "previous" not in each
            if stream in whole and each["type"].startswith("challenge_published/"):
                digests.append(each["body"]["digest"])

    [checkpoint] = (each for each in records if each.get("record") == "checkpoint")
    leaves = [hashed(b"\0", position.to_bytes(8), cover) for position, cover in enumerate(covers)]
    _, size, signed_root = signed_lines(checkpoint["note"], checkpoint["key"])
    assert (int(size), b64decode(signed_root)) == (len(leaves), root(leaves))
    assert signed_lines(signature["note"], checkpoint["key"]) == [
        f"runstone export {header['version']}",
        hashed(*lines[:-1]).hex(),
    ]
    return left_out


@pytest.mark.parametrize("name", ["owner-log", "stranger-episode"])
def test_it_accepts_version_1(name):
    assert check(unzipped(f"exports/{name}.jsonl")) == []


async def test_it_accepts_version_2_of_an_upgraded_log_and_finds_a_hidden_episode(released):
    deployment = await released()
    api = as_user(deployment, "runner")
    new = await api.start("quiz", skill="brief")
    await api.post(f"/api/episodes/{new['id']}/cancel")
    await api.post(f"/api/episodes/{EPISODES['open-midway']}/cancel")
    await api.start("other")

    for subject in (
        {},
        {"episode": new["id"]},
        {"episode": EPISODES["erased-answer"]},
        {"challenge": "quiz"},
    ):
        data = await export(api, **subject)
        assert check(data) == []

    thinned = await doctored(deployment, data, hide=lambda line: line.stream == new["id"])
    assert check(thinned) == [(await api.events(new))[0]["position"]]
