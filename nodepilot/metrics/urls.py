from django.urls import path

from nodepilot.metrics import views

urlpatterns = [path("metrics", views.metrics)]
