"""Managing keys and users."""

import getpass
from datetime import datetime
from typing import Annotated

from cyclopts import Parameter

from runstone.api.views.common import Page
from runstone.cli.connection import BorrowedClient, connect
from runstone.cli.output import AsJson, note, print_json, print_table, say
from runstone.engine.accounts.caller import SCOPES, Grant
from runstone.engine.errors import InvalidInput


def create_key(
    *, scopes: list[str], user: str | None = None, label: str = "", as_json: AsJson = False
) -> None:
    """Make an API key, and print it alone on stdout. It cannot be shown again.

    Parameters
    ----------
    scopes
        Separated by commas: read:challenges, write:challenges, read:episodes, run:episodes,
        submit:solutions, read:submissions, audit, build:images, admin.
    user
        Whose key it is; by default, yours. An operator may name anyone, who is made if need be.
    label
        What the key is for.
    """
    names = " ".join(scopes).replace(",", " ").split()
    if not names:
        raise InvalidInput(f"--scopes needs at least one of {', '.join(SCOPES)}.")
    with connect(creates=True) as client:
        key = client.accounts.create_key(names, label=label, user=user)
    if as_json:
        print_json(key)
    else:
        say(str(key.secret))
        note(f"Made {key.id} for {key.user}. Keep it now: it cannot be shown again.")


def list_keys(*, user: str | None = None, as_json: AsJson = False) -> None:
    """List API keys and their last use: your own, or for an operator, everyone's.

    Parameters
    ----------
    user
        Only this user's.
    """
    with connect() as client:
        caller = client.accounts.identity()
        own = not caller.operator and user in (None, caller.user)
        keys = list(client.accounts.own_keys() if own else client.accounts.all_keys(user=user))
    if as_json:
        print_json(Page(keys, None))
    elif not keys:
        say("No keys. Make one with: runstone keys create --user NAME --scopes A,B")
    else:
        rows = [
            (
                key.id,
                key.user,
                key.label,
                " ".join(key.scopes),
                " with ".join(filter(None, (key.created_by, key.created_with))) or None,
                _when(key.last_used_at),
                _when(key.revoked_at),
            )
            for key in keys
        ]
        print_table(["Id", "User", "Label", "Scopes", "Made by", "Last used", "Revoked"], rows)


def revoke_key(key_id: str, /, *, as_json: AsJson = False) -> None:
    """Revoke a key at once.

    Parameters
    ----------
    key_id
        Its id, from `runstone keys list`.
    """
    # Checked here, since a secret given by mistake would go into the path that the server logs.
    if not key_id.startswith("key_"):
        raise InvalidInput("Give the key's id, which starts with key_. `runstone keys list` shows it.")
    with connect() as client:
        key = client.accounts.revoke_key(key_id)
    print_json(key) if as_json else say(f"Revoked {key.id}, a key of {key.user}.")


def list_users(*, as_json: AsJson = False) -> None:
    """List the users."""
    with connect() as client:
        users = list(client.accounts.users())
    if as_json:
        print_json(Page(users, None))
    elif not users:
        say("No users. Invite one with: runstone users invite NAME")
    else:
        rows = [
            (
                user.name,
                *("yes" if fact else "no" for fact in (user.operator, user.has_password, user.disabled)),
                "yes" if user.operator or user.builds_images else "no",
            )
            for user in users
        ]
        print_table(["Name", "Operator", "Password", "Disabled", "Builds images"], rows)


def invite(
    user: str,
    /,
    *,
    operator: bool = False,
    url: Annotated[str, Parameter(env_var="RUNSTONE_PUBLIC_URL")] = "",
    as_json: AsJson = False,
) -> None:
    """Print a one-time link that sets or resets a user's password.

    Parameters
    ----------
    user
        Made if there is none.
    operator
        Make them an operator.
    url
        The server's address as they reach it, if the server does not know it.
    """
    with connect(creates=True) as client:
        invitation = client.accounts.invite(user, operator=operator)
    if isinstance(client, BorrowedClient):
        from runstone.cli.commands.serve import DEFAULT_PORT

        url = url or f"http://127.0.0.1:{DEFAULT_PORT}"
        note("No server is running on this home. The link works once `runstone serve` is.")
    link = url.rstrip("/") + invitation.path if url else invitation.link
    print_json({"user": user, "token": invitation.token, "link": link}) if as_json else say(link)


def disable(user: str, /, *, as_json: AsJson = False) -> None:
    """Shut a user out: their sessions end and their keys are refused. Their history stays."""
    with connect() as client:
        changed = client.accounts.disable(user)
    print_json(changed) if as_json else say(f"Disabled {user}.")


def enable(user: str, /, *, as_json: AsJson = False) -> None:
    """Let a disabled user back in. Their password and unrevoked keys work again."""
    with connect() as client:
        changed = client.accounts.enable(user)
    print_json(changed) if as_json else say(f"Enabled {user}.")


def grant(user: str, scope: Grant, /, *, as_json: AsJson = False) -> None:
    """Give a user a scope that signing in does not. `admin` makes them an operator."""
    with connect() as client:
        changed = client.accounts.grant(user, scope)
    print_json(changed) if as_json else say(f"{user} now has {scope}.")


def withdraw(user: str, scope: Grant, /, *, as_json: AsJson = False) -> None:
    """Take a granted scope from a user, and from their keys."""
    with connect() as client:
        changed = client.accounts.withdraw(user, scope)
    print_json(changed) if as_json else say(f"{user} and their keys no longer have {scope}.")


def change_password(*, as_json: AsJson = False) -> None:
    """Change your own password. It asks for the current one, and ends your sessions."""
    try:
        current, new, again = map(getpass.getpass, ("Current password: ", "New password: ", "Repeat it: "))
    except EOFError:
        raise InvalidInput("This asks for the current password, and then twice for the new one.") from None
    if new != again:
        raise InvalidInput("The two passwords differ.")
    with connect() as client:
        changed = client.accounts.change_password(current, new)
    print_json(changed) if as_json else say("Your password is changed.")


def _when(time: datetime | None) -> str | None:
    return f"{time:%Y-%m-%d %H:%M}Z" if time else None
