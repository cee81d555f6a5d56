import pytest
from auditlog.models import LogEntry
from django.core.exceptions import PermissionDenied

from scheduler_site.definitions.sections.pools import PoolForm
from scheduler_site.operations.pools import delete_pools, save_pool
from tasks.errors import Refused
from tasks.models import Pool, Task
from tests.support.definitions import apply, member, refusal, save

LOAD = {"name": "load", "command": "true", "uses": {"warehouse": 2}}


@pytest.fixture(autouse=True)
def warehouse(db):
    apply(LOAD, pools=[{"name": "warehouse", "size": 3}])


def edit(user=None, **keys):
    data = {"name": "warehouse", "size": 3} | keys
    return save_pool(user, PoolForm(data, instance=Pool.objects.get()))


def test_a_pool_shrinks_below_a_share_only_to_zero_or_along_with_it():
    with pytest.raises(Refused, match="use up to 2 of “warehouse”, and could never start: load"):
        edit(size=1)
    small = [{"name": "warehouse", "size": 1}]
    assert "pools[0].size: These use up to 2" in refusal(apply, LOAD, pools=small)
    assert Pool.objects.get().size == 3
    assert edit(size=0).size == 0
    assert save(LOAD | {"uses": {"warehouse": 9}}).changed
    apply(LOAD | {"uses": {"warehouse": "all"}}, pools=small)


def test_tasks_follow_a_new_name_with_a_revision():
    edit(name='the "big" one')
    load = Task.objects.get()
    assert load.uses == load.revisions.get(number=2).definition["uses"] == {'the "big" one': 2}


def test_only_an_unused_pool_is_deleted_and_the_log_says_so():
    with pytest.raises(Refused, match="in use, by load"):
        delete_pools(None, Pool.objects.all())
    save(LOAD | {"uses": None})
    delete_pools(None, Pool.objects.all())
    entries = LogEntry.objects.filter(object_repr="warehouse").order_by("pk")
    assert [each.additional_data["action"] for each in entries] == ["create", "delete"]


def test_any_project_uses_a_pool_and_only_administrators_edit_one():
    editor = member("owner", "default")
    assert save(LOAD | {"name": "other"}, editor).created
    with pytest.raises(PermissionDenied):
        edit(editor, size=5)
    with pytest.raises(PermissionDenied):
        delete_pools(editor, Pool.objects.all())
