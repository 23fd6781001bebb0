"""The classic form of Pregel, in plain Python, with snapshot sets on states and messages."""
