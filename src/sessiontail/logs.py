"""Logs go to stderr. They name files and sessions, and never hold session text."""

import logging
import sys

import structlog


def configure_logs(level: int) -> None:
    renderer = structlog.dev.ConsoleRenderer(
        colors=False,
        repr_native_str=True,  # paths and ids come from files, and must not act on the terminal
        exception_formatter=structlog.dev.plain_traceback,  # the default shows local variables
    )
    stamped: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="%Y-%m-%d %H:%M:%S", utc=False),
    ]
    structlog.configure(
        processors=[*stamped, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=stamped)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
