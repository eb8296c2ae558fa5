"""The admin pages of workflows, and of what they are kept in and use."""
