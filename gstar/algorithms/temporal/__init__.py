"""Questions about the order of events in time. Each gives one answer for a view's whole span."""
