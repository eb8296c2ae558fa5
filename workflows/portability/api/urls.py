from django.urls import path

from workflows.portability.api import views

urlpatterns = [
    path("workflows/export", views.ExportSeveral.as_view()),
    path("workflows/<guid:id>/export", views.ExportOne.as_view()),
    path("workflows/import-scorch", views.ImportScorch.as_view()),
    path("import-reports", views.Reports.as_view()),
    path("import-reports/<guid:id>", views.ReportDetail.as_view()),
    path("import-reports/<guid:id>/dependencies/<int:number>", views.ReportDependency.as_view()),
    path("import-reports/<guid:id>/accept", views.AcceptFindings.as_view()),
]
