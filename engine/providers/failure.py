"""How a call to a model fails."""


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
    """What went wrong in one attempt. `detail` is still raw, so a Fault never leaves this package."""

    def __init__(
        self,
        code: str,
        detail: str = "",
        *,
        status: int | None = None,
        retry_after: float | None = None,
        setting: str | None = None,
    ) -> None:
        super().__init__(code)
        self.code = code
        self.detail = detail
        self.status = status
        self.retry_after = retry_after
        self.setting = setting
