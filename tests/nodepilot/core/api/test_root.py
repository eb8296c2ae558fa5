def test_the_root_leads_to_the_admin(client, db):
    assert client.get("/")["Location"] == "/admin/"
