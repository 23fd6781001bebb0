"""A store behind a server, with the interface and errors of a local one."""
