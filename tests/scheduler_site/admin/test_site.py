import pytest
from django.contrib.auth.models import User

pytestmark = pytest.mark.django_db


def test_a_user_who_is_not_staff_logs_in_and_sees_no_administration(client):
    User.objects.create_user("operator", password="secret")
    answer = client.post(
        "/login/?next=/", {"username": "operator", "password": "secret"}, follow=True
    )
    assert answer.redirect_chain == [("/", 302)]
    assert 'href="/history/"' in answer.text
    assert 'href="/settings/"' not in answer.text


def test_an_administrator_sees_administration(admin_client):
    assert 'href="/settings/"' in admin_client.get("/").text


def test_a_visitor_is_sent_to_the_login(client):
    assert client.get("/tasks/").url == "/login/?next=/tasks/"
    assert client.get("/login/").status_code == 200
