from django.urls import path

from triggers.api.sources import next_fires

urlpatterns = [path("triggers/schedule/next-fires", next_fires.NextFires.as_view())]
