"""What the server accepts. docs/http.md lists these."""

BODY_BYTES = 256 << 20
"""For a batch of updates, also after decompression."""
QUERY_BYTES = 4 << 20
UPLOAD_BYTES = 16 << 30
"""For a load, also after decompression."""
UPLOAD_FILES = 10_000
BATCH_UPDATES = 5_000_000
NESTING = 16
JSON_ROWS = 1_000_000
JOB_BYTES = 2 << 30
KEPT_JOBS = 32
QUERY_SECONDS = 3600.0
QUERIES = 64
"""Running or waiting at once, as for WRITES."""
WRITES = 64
STARTING_QUERIES, LONG_QUERIES = 4, 2
SHORT_SECONDS = 1.0
