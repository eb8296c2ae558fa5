"""Activities that steer a run."""
