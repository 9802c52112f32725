"""Fetch a challenge into this folder, and submit a link to its solution."""

from typing import Annotated

from cyclopts import Parameter

from runstone.cli.connection import connect
from runstone.cli.output import AsJson, print_json, say
from runstone.cli.records.challenge_files import read_manifest, write_challenge
from runstone.cli.records.files import explained_file_errors
from runstone.cli.records.surroundings import MANIFEST
from runstone.engine.errors import InvalidInput


def start(
    slug: str,
    /,
    *,
    force: Annotated[bool, Parameter(help="Replace the challenge's files even if you edited them.")] = False,
    as_json: AsJson = False,
) -> None:
    with connect() as client:
        challenge = client.challenges.get(slug)
        brief = client.challenges.markdown(slug, version=challenge.version)
        examples = list(client.challenges.public_cases(slug, version=challenge.version))
    with explained_file_errors():
        manifest = write_challenge(challenge, brief, examples, force=force)
    if as_json:
        print_json(manifest)
    else:
        names = ", ".join([*manifest.files, str(MANIFEST)])
        say(f"Wrote {names} for {manifest.slug}, version {manifest.version}.")


def submit(
    *,
    url: Annotated[str, Parameter(help="Where the solution is, such as its repository.")],
    title: Annotated[str, Parameter(help="What to call it.")],
    toolchain: Annotated[str | None, Parameter(help="What built it. This is only a label.")] = None,
    challenge: Annotated[str | None, Parameter(help="A slug. The default is the one started here.")] = None,
    as_json: AsJson = False,
) -> None:
    if challenge is None and MANIFEST.exists():
        with explained_file_errors():
            manifest = read_manifest()
        if manifest is None:
            raise InvalidInput(f"{MANIFEST} is not as `start` wrote it. Name the challenge with --challenge.")
        challenge = manifest.slug
    with connect() as client:
        submission = client.submissions.submit(url, title, toolchain=toolchain, challenge=challenge)
    if as_json:
        print_json(submission)
    else:
        say(f"Submitted {submission.id}" + (f" for {submission.challenge}." if submission.challenge else "."))
