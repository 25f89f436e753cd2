"""The fast method, with one module per stage."""
