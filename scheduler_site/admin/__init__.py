"""The screens. They are imported with the URLs, so that a worker never loads them.

To add a page, give its package's `urlpatterns` a view that returns `pages.page(…)`, with a
template that extends screens/base.html. The site puts every view behind the login.
"""
