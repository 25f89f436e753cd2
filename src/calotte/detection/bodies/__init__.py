"""Detection of people whose head is hidden, by their bodies."""
