"""Why steps went unscored, and what is holding a run up, in words that say nothing of any case."""

from msgspec import Struct

# What befell the provider, whichever case it was asked.
OF_THE_PROVIDER = {
    "rate_limited": "is limiting the rate of calls",
    "overloaded": "is overloaded",
    "provider_error": "failed with an error of its own",
    "timeout": "took too long to answer",
    "connect_timeout": "could not be reached",
    "unreachable": "could not be reached",
    "connection_lost": "broke off before the end of its answer",
    "invalid_response": "sent a response with no answer in it",
    "tls_failed": "failed the TLS handshake",
    "wrong_address": "does not serve its API at the configured address",
    "bad_key": "did not accept the API key",
    "forbidden": "denied access",
    "quota_spent": "says that the account's quota or credit is spent",
    "model_not_found": "has no such model",
    "setting_refused": "refused one of the run's settings",
    "out_of_memory": "has too little memory for the model",
    "not_configured": "is not set up on the worker",
}
OF_THE_REQUEST = {"bad_request": "refused the request", "context_overflow": "found the prompt too long"}
OF_THE_PLATFORM = {
    "invalid_judgment": "The judge gave no valid verdict.",
    "sandbox_failure": "The sandbox broke, through no fault of the program.",
    "bad_image": "The task's image could not be built, pulled or started. The challenge's owner can see why.",
    "install_failed": "The harness's image could not be built. Its owner can see why on a public case.",
    "network_refused": "Files from another's harness or skill would meet a private case and a network.",
    "files_not_kept": "The work cannot be graded again: its files were too large, or it ran services.",
    "content_erased": "The recorded answer was erased.",
    "no_answer": "There was no recorded answer to judge.",
}
JUDGE_PREFIX = "judge_"
WITHHELD = "withheld"


class Cause(Struct, frozen=True):
    """Why this many steps have no score."""

    code: str
    steps: int
    message: str


class Holdup(Struct, frozen=True):
    """`code` is `no_worker`, `no_environment`, `busy`, `slow`, or the provider's fault that is waited out."""

    code: str
    message: str


NO_WORKER = Holdup("no_worker", "No worker is running. It goes on once an operator starts `runstone worker`.")


def no_environment(need: str, problem: str | None) -> Holdup:
    """`problem` is that of the newest worker, if it has one."""
    message = f"No worker {need}. The run goes on once an operator starts or mends one."
    return Holdup("no_environment", f"{message} The newest reports: {problem}" if problem else message)


def cause(code: str, steps: int) -> Cause:
    if code == WITHHELD:
        return Cause(code, steps, "Only the challenge's owner and operators see why.")
    whose = "The judge model's provider" if code.startswith(JUDGE_PREFIX) else "The provider"
    what = (OF_THE_PROVIDER | OF_THE_REQUEST).get(code.removeprefix(JUDGE_PREFIX))
    return Cause(
        code, steps, f"{whose} {what}." if what else OF_THE_PLATFORM.get(code, f"It failed as {code}.")
    )
