"""`nodepilot check-machine`: harmless checks of a real machine, and their report."""
