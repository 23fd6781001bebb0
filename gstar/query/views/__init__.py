"""Sources that are slices of other sources: by attribute, by vertex and by time."""
