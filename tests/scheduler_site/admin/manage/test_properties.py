from tasks.models import Property


def test_a_secret_value_is_kept_and_never_sent_to_the_browser(admin_client):
    fields = {"key": "bank.pin", "secret": "on"}
    admin_client.post("/properties/add/", fields | {"value": "hidden-pin"})
    address = f"/properties/{Property.objects.get().pk}/"
    answers = [
        admin_client.post("/properties/add/", fields | {"value": "hidden-pin"}),
        admin_client.post(address, {"key": "bank.pin"}),
        admin_client.post(address, fields | {"description": "Rotated"}, follow=True),
        *map(admin_client.get, [address, "/audit/"]),
    ]
    assert not any("hidden-pin" in answer.text for answer in answers)
    row = Property.objects.get()
    assert (row.value, row.secret, row.description) == ("hidden-pin", True, "Rotated")
    admin_client.post("/properties/delete/", {"id": row.pk})
    assert not Property.objects.exists()
