from django.urls import path

from nodepilot.operations.metrics import views

urlpatterns = [path("metrics", views.metrics)]
