from django.urls import path

from workflows.designer.api.forms.choices import Choices

urlpatterns = [
    path("choices/<str:kind>", Choices.as_view()),
]
