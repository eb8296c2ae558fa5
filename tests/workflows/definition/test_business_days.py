import pickle
import random
from datetime import date, timedelta

import holidays

from workflows.definition.business_days import BusinessDays


def test_counting_agrees_with_the_holidays_package_and_undoes_itself():
    ours, theirs = BusinessDays("DE", "BY"), holidays.country_holidays("DE", "BY")
    chance = random.Random(8)
    for _ in range(200):
        start, count = (
            date(2025, 1, 1) + timedelta(chance.randrange(900)),
            chance.choice([-1, 1]) * chance.randint(1, 40),
        )

        end = ours.add(start, count)

        assert (end, ours.between(start, end)) == (theirs.get_nth_working_day(start, count), count)


def test_own_dates_and_another_weekend_survive_pickling():
    days = pickle.loads(
        pickle.dumps(BusinessDays("", "", frozenset({5, 6}), {date(2026, 12, 27): "Stocktaking"}))
    )

    assert days.add(date(2026, 12, 24), 1) == date(2026, 12, 28)
    assert days.add(date(2026, 12, 25), 0) == date(2026, 12, 25)
    assert days.holidays_in(2026) == {date(2026, 12, 27): "Stocktaking"}
