"""Head detection in a single frame, by the published method or the fast one."""
