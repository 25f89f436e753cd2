"""Raw frames have no header, so their type, size and alignment are verified against their content."""
