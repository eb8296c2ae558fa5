"""Looks an installation over. It changes nothing, and each finding says what to do."""
