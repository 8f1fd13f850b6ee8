"""One line per record on stderr, as logfmt or JSON. Messages are constant and the variables are fields."""

import logging
import sys

import structlog

# Volcano's chart runs at -v=3 and -v=4, so those must not be chatty.
DEBUG_VERBOSITY = 5
QUIET = -1
"""Only errors, for a command in someone's terminal."""


def configure_logging(verbosity: int = 0, log_format: str = "text") -> None:
    renderer: structlog.typing.Processor = (
        structlog.processors.JSONRenderer()
        if log_format == "json"
        else structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"], bool_as_flag=False)
    )
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.DEBUG if verbosity >= DEBUG_VERBOSITY else logging.ERROR if verbosity == QUIET else logging.INFO
        ),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries stay at WARNING whatever the verbosity: below it, some log bodies and tokens.
    handler = logging.StreamHandler(sys.stderr)
    last_steps = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=shared, processors=last_steps))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
