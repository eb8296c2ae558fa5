"""When a schedule is due. Nothing here reads a clock or the database."""
