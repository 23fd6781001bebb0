"""Keeps a graph's stored snapshots equal to a cut of its events, as these come and go.

main_line     which snapshots a change can reach, and the periods that it adds or takes away
revision      cuts again only the edges and vertices that the change touches
event_ids     a row replaces the earlier one of its id
removing      retract and erase
freeing       ids that nothing uses
copies        a view as a graph of its own
upgrade       graphs of format 1
"""
