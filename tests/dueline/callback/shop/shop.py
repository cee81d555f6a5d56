from django.core.wsgi import get_wsgi_application
from django.urls import include, path

wsgi = get_wsgi_application()
urlpatterns = [path("dueline/", include("dueline.callback.urls"))]
