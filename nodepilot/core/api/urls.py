from django.urls import path

from nodepilot.core.api import auth, converters, token_views  # noqa: F401

urlpatterns = [
    path("auth/login", auth.Login.as_view()),
    path("auth/refresh", auth.Refresh.as_view()),
    path("auth/logout", auth.Logout.as_view()),
    path("auth/me", auth.Me.as_view()),
    path("auth/methods", auth.Methods.as_view()),
    path("tokens", token_views.Tokens.as_view()),
    path("tokens/<guid:id>", token_views.TokenDetail.as_view()),
]
