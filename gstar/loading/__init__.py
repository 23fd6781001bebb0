"""Tables to snapshots: cutting time, folding events into versions, and storing them."""
