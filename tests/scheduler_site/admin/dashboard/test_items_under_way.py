"""The dashboard tells the running items of one task apart."""

from tasks.engine import controls
from tests.support.factories import make_task
from tests.support.screens import words


def test_each_running_item_is_named(night, admin_client):
    controls.launch(make_task("price", for_each={"values": ["north", "south"]}), "operator")
    assert night.running() == ["north", "south"]

    page = words(admin_client.get("/"))

    assert "price north" in page
    assert "price south" in page
