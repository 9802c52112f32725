"""Logging to stderr: readable on a terminal, and JSON lines elsewhere."""

import logging
import sys

import structlog

from runstone.engine.log.database import OUTAGES


def configure_logging(level: int = logging.INFO) -> None:
    # Plain tracebacks, since the rich ones show local variables, which hold cases and keys.
    rendering: list[structlog.typing.Processor] = (
        [
            structlog.dev.ConsoleRenderer(
                repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
            )
        ]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *rendering,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forwarding()])


class _Forwarding(logging.Handler):
    """Libraries log through the standard module."""

    def emit(self, record: logging.LogRecord) -> None:
        logger, error = structlog.get_logger(), record.exc_info and record.exc_info[1]
        if isinstance(error, OUTAGES) and record.name.startswith(("pgqueuer", "asyncpg")):
            # They try again by themselves, and a traceback would add nothing to the cause.
            logger.warning(record.getMessage(), source=record.name, problem=str(error))
        else:
            logger.log(record.levelno, record.getMessage(), source=record.name, exc_info=record.exc_info)
