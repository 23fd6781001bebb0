"""The experiments of the G* paper, run on this machine."""
