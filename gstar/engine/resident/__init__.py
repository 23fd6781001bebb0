"""One snapshot that stays in memory, and follows the graph at the cost of what changes."""
