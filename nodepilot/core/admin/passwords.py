"""The forms that sign in and set passwords. Each writes its audit entry."""

from typing import Any

from django.contrib import admin
from django.contrib.admin import forms as own
from django.contrib.auth import forms as stock
from django.contrib.auth.views import PasswordChangeView
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse

from nodepilot.core import audit
from nodepilot.core.throttling import record_sign_in


class SignInForm(own.AdminAuthenticationForm):
    error_messages = {
        **own.AdminAuthenticationForm.error_messages,
        "invalid_login": "The username or password is wrong, or this account may not sign in here. "
        "Upper and lower case matter.",
    }

    def confirm_login_allowed(self, user: Any) -> None:
        assert self.request is not None
        try:
            super().confirm_login_allowed(user)
        except ValidationError:
            record_sign_in(self.request, user, "to the admin, without staff status", refused=True)
            raise
        record_sign_in(self.request, user, "to the admin")


class OwnPasswordForm(own.AdminPasswordChangeForm):
    @transaction.atomic
    def save(self, commit: bool = True) -> Any:
        user: Any = super().save(commit=False)
        # Hashing takes a while, and saving every field would undo a deactivation in that time.
        user.save(update_fields=["password"])
        audit.record(user, "user.password", user, "changed by its owner")
        return user


class OthersPasswordForm(stock.AdminPasswordChangeForm):  # type: ignore[type-arg]
    def save(self, commit: bool = True) -> Any:
        user: Any = super().save(commit=False)
        user.save(update_fields=["password"])
        return user


def change_own_password(request: HttpRequest) -> Any:
    """Django's page, which offers no choice of form."""
    return PasswordChangeView.as_view(
        form_class=OwnPasswordForm,
        success_url=reverse("admin:password_change_done"),
        extra_context=admin.site.each_context(request),
    )(request)
