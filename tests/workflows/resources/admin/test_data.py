from nodepilot.core.crypto import unseal
from tests.support.admin import admin_url, form_values, signed_in, text_of
from tests.support.data_steps import stored_connection
from workflows.models.calendar import Calendar


def test_a_connection_s_form_keeps_the_password_without_showing_it(make_user):
    client = signed_in(make_user("Admin"))
    connection = stored_connection(password="pw-1234", provider="postgres", host="db.invalid", username="u")
    url = admin_url("connection", "edit", connection)
    page = client.get(url)

    moved = client.post(url, form_values(page) | {"host": "other.invalid"})
    client.post(url, form_values(page) | {"name": "Renamed"})

    connection.refresh_from_db()
    assert "pw-1234" not in page.text
    assert "Enter it again" in text_of(moved)
    assert (connection.name, unseal(connection.sealed_password)) == ("Renamed", "pw-1234")


def test_a_calendar_is_typed_in_and_shows_its_year(make_user):
    client, url = signed_in(make_user("Admin")), admin_url("calendar", "add")
    typed = {"name": "Office", "country": "AT", "weekend_days": [6, 7]}

    wrong = client.post(url, typed | {"own_dates": "2026-12-24\r\n24.12.2026"})
    client.post(url, typed | {"own_dates": "2026-12-24 <Eve>\r\n\r\n2026-12-28..2026-12-29, Closed"})

    calendar = Calendar.objects.get()
    page = client.get(admin_url("calendar", "change", calendar), {"year": 2026})
    again = form_values(client.get(admin_url("calendar", "edit", calendar)))
    assert "Line 2 must begin with a date" in text_of(wrong)
    assert "Thu 24 Dec<Eve> (own date)" in text_of(page, "//*[@id='days-off']")
    assert text_of(page, "//*[@id='business-days']") == "248"
    assert again["own_dates"].strip() == "2026-12-24 <Eve>\n2026-12-28 Closed\n2026-12-29 Closed"
