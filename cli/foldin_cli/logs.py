"""Log lines for people or for machines, with no secret in either."""

import json
import logging
import sys
from datetime import UTC, datetime

from foldin.settings import HIDDEN, Settings

_OF_EVERY_RECORD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class Lines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
        self.structured = False
        self.secrets: list[str] = []

    def hidden(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def format(self, record: logging.LogRecord) -> str:
        if not self.structured:
            return self.hidden(super().format(record))
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        line["message"] = self.hidden(record.getMessage())
        if record.exc_info:
            line["traceback"] = self.hidden(self.formatException(record.exc_info))
        fields = {
            name: value for name, value in vars(record).items() if name not in _OF_EVERY_RECORD
        }
        return json.dumps(line | fields, default=str)


_lines = Lines()


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_lines)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("foldin").setLevel(logging.INFO)
    logging.getLogger("librdkafka").setLevel(logging.DEBUG)  # silent unless its `debug` is set


def hide_secrets(settings: Settings) -> None:
    _lines.secrets = settings.secret_values


def log_as_a_service(settings: Settings) -> None:
    """Unless told otherwise, JSON wherever no person is reading."""
    _lines.structured = settings.log_format == "json" or not (
        settings.log_format or sys.stderr.isatty()
    )


def report_failure(error: Exception, message: str | None) -> None:
    """With no message it is foldin's own fault, and the traceback is shown."""
    if message and not _lines.structured:
        print(f"foldin: {_lines.hidden(message)}", file=sys.stderr)
    else:
        traceback = None if message else error
        logging.getLogger("foldin").critical("%s", message or repr(error), exc_info=traceback)
