"""The routes through which other systems start runs."""
