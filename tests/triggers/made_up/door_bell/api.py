from django.http import HttpResponse
from django.urls import path
from triggers.types.door_bell.source import visitors


def ring(request, name):
    visitors.append(name)
    return HttpResponse()


urlpatterns = [path("ring/<name>", ring)]
