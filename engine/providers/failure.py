"""How a call to a model fails."""

import re
from collections.abc import Mapping


class ProviderFailure(Exception):
    """A call that gave no answer, after whatever retries were worth making.

    `fatal` means that other calls to this model would fail too. A fatal `message` is fit to publish.
    Any other `message`, and every `detail` (the provider's own words), may quote the prompt.
    Neither holds a key.
    """

    def __init__(self, code: str, message: str, *, fatal: bool = False, detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.fatal = fatal
        self.detail = detail


class Fault(Exception):
    """What went wrong in one attempt. `detail` and `body` are raw, and may hold a key."""

    def __init__(
        self,
        code: str,
        detail: str = "",
        *,
        status: int | None = None,
        retry_after: float | None = None,
        setting: str | None = None,
        body: str = "",
        is_final: bool = False,
    ) -> None:
        super().__init__(code)
        self.code = code
        self.detail = detail
        self.status = status
        self.retry_after = retry_after
        self.setting = setting
        self.body = body
        # The provider has said that the same request would fail again.
        self.is_final = is_final

    def mentions(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.body, re.IGNORECASE)

    @property
    def refuses_request(self) -> bool:
        """Whether the request itself was at fault, so that another form of it might pass."""
        return self.code in ("bad_request", "setting_refused") or self.status == 501


class Unanswered(Exception):
    """A response, or one event of a stream, that holds something other than an answer."""

    def __init__(self, body: bytes, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        self.body = body
        self.status = status
        self.headers = headers or {}
