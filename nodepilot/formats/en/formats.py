"""Django's own pages write times as ours do."""

DATETIME_FORMAT = "Y-m-d H:i:s"
