"""Steps on other machines: which machine, as whom, how many at once, and the lockout guard."""
