from django.urls import path

from nodepilot.core.api import auth, tokens
from nodepilot.core.api.views import routes

urlpatterns = [
    path("auth/login", auth.Login.as_view()),
    path("auth/methods", auth.Methods.as_view()),
    *routes({"auth": auth.Sessions, "tokens": tokens.Tokens}),
]
