"""Input: files, arrays and live sensors as streams of frames."""
