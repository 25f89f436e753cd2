"""Floor estimation, and checks of the settings against frames."""
