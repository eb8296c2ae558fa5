"""One module a feature: its `API` and `ADMIN_PAGES` rows, and `populate(world)` to add its objects."""
