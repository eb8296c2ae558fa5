from django.urls import path

from workflows.designer.api import editing, progress, steps

urlpatterns = [
    path("designer/workflows/<guid:id>", editing.Summary.as_view()),
    path("designer/workflows/<guid:id>/validate", editing.Validate.as_view()),
    path("designer/workflows/<guid:id>/parameters", editing.Parameters.as_view()),
    path("designer/runs/<guid:id>", progress.Progress.as_view()),
    path("designer/runs/<guid:id>/text", steps.RunText.as_view()),
    path("designer/runs/<guid:id>/steps/<int:position>", steps.StepDetails.as_view()),
    path("designer/runs/<guid:id>/steps/<int:position>/text", steps.StepText.as_view()),
    path("designer/runs/<guid:id>/steps/<int:position>/children", steps.Children.as_view()),
]
