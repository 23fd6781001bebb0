"""Child processes that run users' SQL, so that no query can exhaust or crash its caller.

DuckDB's own limit covers only its buffers, and Polars has none. A process can be measured as a
whole, and killed.
"""
