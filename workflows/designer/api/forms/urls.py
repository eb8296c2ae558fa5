from django.urls import path

from workflows.designer.api.forms.choices import Choices
from workflows.designer.api.forms.variables import Variables

urlpatterns = [
    path("choices/<str:kind>", Choices.as_view()),
    path("workflows/<guid:id>/variables", Variables.as_view()),
]
