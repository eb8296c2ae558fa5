from django.urls import path

from triggers.api.webhooks.views import Webhook

urlpatterns = [path("webhooks/<path:address>", Webhook.as_view())]
