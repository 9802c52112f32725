"""The formats in which an episode can be exported."""

from typing import Literal

ExportFormat = Literal["csv", "jsonl", "parquet", "atif", "otlp"]
