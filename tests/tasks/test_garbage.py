import gc

from tasks.garbage import fewer_collections


def test_the_threshold_is_put_back_whichever_of_two_users_leaves_first():
    before, first, second = gc.get_threshold(), fewer_collections(), fewer_collections()
    first.__enter__()
    second.__enter__()
    assert gc.get_threshold() > before
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold() == before
