import random
from datetime import UTC, date, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from tests.support.api import Api, problem
from tests.support.definitions import chain, node
from triggers.types.schedule.cron import InvalidCron, read_cron
from triggers.types.schedule.times import Schedule
from workflows.definition.validation import validate
from workflows.models.calendar import Calendar

pytestmark = pytest.mark.postgresql

VIENNA = ZoneInfo("Europe/Vienna")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def fires_on(expression, day, zone=VIENNA):
    """As times of day in UTC."""
    start = datetime.fromisoformat(day).replace(tzinfo=zone)
    instants = Schedule(read_cron(expression), zone).after(start - timedelta(seconds=1))
    return [
        f"{at:%H:%M}" for at in takewhile(lambda at: at.astimezone(zone).date() == start.date(), instants)
    ]


def first_days(expression, count=3, after="2027-01-01"):
    instants = Schedule(read_cron(expression), ZoneInfo("UTC")).after(utc(after))
    return [str(at.date()) for at in islice(instants, count)]


def test_office_hours_follow_the_local_clock_across_the_change():
    friday, saturday, monday = (fires_on("0 7-19 * * 1-5", f"2027-03-{day}") for day in (26, 27, 29))

    assert (len(friday), friday[0], saturday, len(monday), monday[0]) == (13, "06:00", [], 13, "05:00")


@pytest.mark.parametrize("expression", ["30 2 * * *", "0 30 2 * * ?"])
def test_a_fixed_time_fires_once_when_the_clocks_skip_or_repeat_it(expression):
    assert fires_on(expression, "2027-03-28") == ["01:00"]
    assert fires_on(expression, "2027-10-31") == ["00:30"]


def test_asking_within_the_repeated_hour_does_not_bring_a_fixed_time_back():
    schedule = Schedule(read_cron("30 2 * * *"), VIENNA)

    assert schedule.next_after(utc("2027-10-31 01:10")) == utc("2027-11-01 01:30")


@pytest.mark.parametrize("expression", ["*/30 * * * *", "0 0/30 * * * ?", "0,30 0-23 * * *"])
def test_an_interval_follows_real_time(expression):
    assert (len(fires_on(expression, "2027-03-28")), len(fires_on(expression, "2027-10-31"))) == (46, 50)


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 0 12 ? * 6#3", ["2027-01-15", "2027-02-19", "2027-03-19"]),
        ("0 0 12 ? * fril", ["2027-01-29", "2027-02-26", "2027-03-26"]),
        ("0 0 12 ? * 1", ["2027-01-03", "2027-01-10", "2027-01-17"]),
        ("0 12 * * 1", ["2027-01-04", "2027-01-11", "2027-01-18"]),
        ("0 12 * * 7", ["2027-01-03", "2027-01-10", "2027-01-17"]),
        ("0 0 12 ? * L", ["2027-01-02", "2027-01-09", "2027-01-16"]),
        ("0 0 12 ? * */3", ["2027-01-02", "2027-01-03", "2027-01-06"]),
        ("0 0 12 ? * SAT-MON", ["2027-01-02", "2027-01-03", "2027-01-04"]),
        ("0 12 * * SAT-MON", ["2027-01-02", "2027-01-03", "2027-01-04"]),
        ("0 12 5 * MON", ["2027-01-04", "2027-01-05", "2027-01-11"]),
        ("0 0 12 L * ?", ["2027-01-31", "2027-02-28", "2027-03-31"]),
        ("0 0 12 LW * ?", ["2027-01-29", "2027-02-26", "2027-03-31"]),
        ("0 0 12 L-2 * ?", ["2027-01-29", "2027-02-26", "2027-03-29"]),
        ("0 0 12 1W MAY,AUG ?", ["2027-05-03", "2027-08-02", "2028-05-01"]),
        ("0 0 12 31W * ?", ["2027-01-29", "2027-03-31", "2027-05-31"]),
        ("0 0 12 1 DEC-JAN ?", ["2027-01-01", "2027-12-01", "2028-01-01"]),
        ("0 0 12 29 2 ? 2030-2036", ["2032-02-29", "2036-02-29"]),
        ("@monthly", ["2027-02-01", "2027-03-01", "2027-04-01"]),
    ],
)
def test_the_days_of_each_dialect(expression, days):
    assert first_days(expression) == days


def test_a_range_of_hours_may_wrap_around_midnight():
    assert fires_on("0 0 22-2/2 * * ?", "2027-01-01", ZoneInfo("UTC")) == ["00:00", "02:00", "22:00"]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("0 7 * *", "it has 4 field"),
        ("61 * * * *", "the minute '61' is not from 0 to 59"),
        ("0 0 12 ? * 0", "the weekday '0' is not from 1 to 7"),
        ("0 0 12 * * 1", "must be '\\?' if there is a weekday"),
        ("0 0 12 ? * ?", "only one"),
        ("*/0 * * * *", "not a value, a range or a step"),
        ("*/90 * * * *", "is over 59"),
        ("0 0 30 2 *", "none of its months has a day 30"),
        ("0 0 12 ? * 6#6", "the weekday '6#6'"),
        ("0 0 12 L-31 * ?", "more than 30 days"),
        ("1," * 600, "over the limit"),
    ],
)
def test_a_bad_expression_is_refused_with_the_reason(expression, reason):
    with pytest.raises(InvalidCron, match=reason):
        read_cron(expression)


def test_any_text_is_either_refused_or_a_schedule_with_words():
    pick = random.Random(1).choice
    terms = ["*"] * 9 + [
        "?",
        "1",
        "2",
        "5-2",
        "L",
        "LW",
        "L-3",
        "2W",
        "3L",
        "2#1",
        "*/2",
        "1/3",
        "MON",
        "*,L",
        "٣",
    ]
    for _ in range(1500):
        text = " ".join(pick(terms) for _ in range(pick([5, 6])))
        try:
            cron = read_cron(text)
        except InvalidCron:
            continue
        Schedule(cron, VIENNA).next_after(utc("2027-01-01"))
        assert cron.in_words()


def test_unix_expressions_agree_with_cronsim_and_counting_agrees_with_listing():
    chance = random.Random(2)
    for _ in range(150):
        minute = chance.choice(["*/20", "0", "15,45", "30"])
        hour = chance.choice(["*", "2", "1-3", "0", "*/2", "23"])
        text = f"{minute} {hour} {chance.choice(['*', '*/2', '28,31'])} * {chance.choice(['*', '0', '1-5'])}"
        zone = ZoneInfo(chance.choice(["Europe/Vienna", "America/New_York", "Asia/Kolkata"]))
        start = utc(chance.choice(["2027-03-13", "2027-03-27", "2027-10-30", "2027-11-06"]))
        start += timedelta(seconds=chance.uniform(0, 80_000))
        schedule = Schedule(read_cron(text), zone)

        ours = list(islice(schedule.after(start), 40))

        theirs = (at.astimezone(UTC) for at in CronSim(text, start.astimezone(zone)))
        assert ours == list(islice(theirs, 40)), (text, zone, start)
        assert schedule.count(start, ours[-1]) == 40
        assert schedule.count(ours[0], ours[-1] - timedelta(milliseconds=1)) == 38


def test_counting_every_second_of_a_year():
    every_second = Schedule(read_cron("* * * * * ?"), VIENNA)

    assert every_second.count(utc("2027-01-01 10:00:30"), utc("2028-01-01 10:00:30")) == 365 * 86_400


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"cronExpression": "0 7 * *"}, "invalid_cron_expression"),
        ({"cronExpression": "0 7 * * *", "timeZone": "../Mars"}, "invalid-config"),
        ({"cronExpression": "{{manual.cron}}"}, "template-in-trigger"),
        ({"cronExpression": "0 0 7 * * ? 2001"}, "schedule-ended"),
    ],
)
def test_validation_names_what_is_wrong_with_a_schedule(config, code):
    assert [each.code for each in validate(chain(node("s", "scheduleTrigger", config))).problems] == [code]


def test_the_api_gives_the_next_times_and_the_words_and_leaves_out_holidays(make_user):
    Calendar.objects.create(name="Office", country="AT", own_dates={str(date(2027, 3, 30)): "Outing"})
    api = Api(make_user("Viewer"))
    route = "/triggers/schedule/next-fires?cron=0 0 7 ? * MON-FRI&count=2&timeZone=Europe/Vienna"

    answer = api.get(f"{route}&calendar=office&after=2027-03-26T00:00:00Z").json()

    assert answer["fires"] == ["2027-03-26T06:00:00.000000Z", "2027-03-31T05:00:00.000000Z"]
    assert answer["summary"] == "At 07:00, Monday through Friday"
    assert "no calendar 'nope'" in problem(api.get(f"{route}&calendar=nope"), 400)["detail"]
    assert "timeZone" in problem(api.get(f"{route}x"), 400)["errors"]
    refused = api.get("/triggers/schedule/next-fires?cron=0 7 * *")
    assert problem(refused, 400)["code"] == "invalid_cron_expression"
