"""Mount with `path("dueline/", include("dueline.callback.urls"))`."""

from django.urls import path

from dueline.callback import views

app_name = "dueline_callback"
urlpatterns = [
    path("maintains", views.maintains, name="maintains"),
    path("run", views.run, name="run"),
    path("stop", views.stop, name="stop"),
]
