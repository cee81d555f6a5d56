"""The operator actions' dialogs, and when each is offered.

Every module here is found by `parts/offers.py`. It has a list `OFFERS`, and may have `urlpatterns`.
"""
