"""The classes that users hold: Store, Graph, View and Result. They only build requests."""
