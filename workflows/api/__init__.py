"""The routes for workflows and global variables."""
