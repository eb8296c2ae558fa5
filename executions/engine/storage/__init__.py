"""How runs are admitted, claimed and committed."""
