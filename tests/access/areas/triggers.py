from tests.access.table import SIGNED_IN, Row

API = [
    Row(
        "GET",
        "api/triggers/schedule/next-fires",
        SIGNED_IN,
        path="api/triggers/schedule/next-fires?cron=@daily",
    ),
]
ADMIN_PAGES = []


def populate(world):
    pass
