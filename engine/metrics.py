"""What a worker measures, for Prometheus."""

from prometheus_client import Counter, Histogram

_SECONDS = (0.002, 0.01, 0.05, 0.25, 1, 5, 15, 60, 300)

STEP_SECONDS = Histogram("runstone_step_seconds", "From a step's answer to its verdict.", buckets=_SECONDS)
SANDBOX_SECONDS = Histogram("runstone_sandbox_seconds", "One execution, waiting included.", buckets=_SECONDS)
MODEL_SECONDS = Histogram(
    "runstone_model_seconds", "One answered model call.", ["provider"], buckets=_SECONDS
)
PROVIDER_ERRORS = Counter(
    "runstone_provider_errors", "Calls that failed after retries.", ["provider", "code"]
)
