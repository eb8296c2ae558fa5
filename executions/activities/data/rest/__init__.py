"""The parts of the restApi activity."""
