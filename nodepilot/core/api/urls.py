from django.urls import path

from nodepilot.core.api import auth, token_views
from nodepilot.core.api.views import routes

urlpatterns = [
    path("auth/login", auth.Login.as_view()),
    path("auth/refresh", auth.Refresh.as_view()),
    path("auth/logout", auth.Logout.as_view()),
    path("auth/me", auth.Me.as_view()),
    path("auth/methods", auth.Methods.as_view()),
    *routes({"tokens": token_views.Tokens}),
]
