"""Bytes to tables. Nothing here knows of snapshots or of the store."""
