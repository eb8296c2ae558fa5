"""The trigger that fires at the times of a cron expression."""
