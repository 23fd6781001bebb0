"""What storage, loading and the engine say to each other: ids, versions and snapshots."""
