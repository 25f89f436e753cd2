"""Events and totals from tracks, at lines and in zones."""
