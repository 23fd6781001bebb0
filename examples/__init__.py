"""Programs to read and to adapt."""
