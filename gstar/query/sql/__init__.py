"""Runs the plans of `gstar_query`: scans by the engine, the rest by a locked-down DuckDB."""
