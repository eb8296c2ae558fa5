"""The form of an alert rule."""

from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet

from executions.alerts.durations import in_words, read_seconds
from executions.connectors.mail import is_configured
from executions.models.alerts import MOST_RUNS_IN_A_ROW, AlertRule
from nodepilot.core.admin.fields import LinesField
from workflows.admin.folder_paths import in_tree_order, name_with_folder, shown_path
from workflows.models import Workflow
from workflows.rights import Level, Rights

_PLAIN_FIELDS = ("name", "condition", "partial_is_bad", "is_enabled")


class TimeSpanField(forms.CharField):
    def clean(self, value: Any) -> int:
        try:
            return read_seconds(super().clean(value))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class RuleForm(forms.Form):
    name = forms.CharField(max_length=200)
    scope = forms.ChoiceField(label="Watch", help_text="A folder stands for each workflow in or below it.")
    condition = forms.ChoiceField(label="Alert when", choices=AlertRule.Condition.choices)
    runs = forms.IntegerField(
        label="Runs in a row", min_value=1, max_value=MOST_RUNS_IN_A_ROW, required=False
    )
    seconds = TimeSpanField(
        label="For longer than",
        required=False,
        max_length=100,
        widget=forms.TextInput({"class": "short"}),
        help_text="Such as 15 min, 2 h or 1 d 12 h. For a trigger or a credential, empty means at once.",
    )
    partial_is_bad = forms.BooleanField(
        label="A run that succeeded only in part counts as bad", required=False
    )
    emails = LinesField(label="Email to", required=False, help_text="One address on each line.")
    webhook_url = forms.CharField(
        label="Webhook URL",
        required=False,
        help_text="Gets a signed POST. It is stored encrypted, and not shown again.",
    )
    webhook_secret = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Signs each call. At least 32 characters.",
    )
    remove_webhook = forms.BooleanField(label="Remove the webhook", required=False)
    notify_workflow = forms.ModelChoiceField(
        Workflow.objects.none(),
        label="Start a workflow",
        required=False,
        empty_label="None",
        help_text="It runs in your name, and reads {{manual.summary}}, {{manual.event}} and so on.",
    )
    is_enabled = forms.BooleanField(label="Enabled", required=False)

    def __init__(self, data: Any, rights: Rights, rule: AlertRule, scope: str = "") -> None:
        initial = {name: getattr(rule, name) for name in (*_PLAIN_FIELDS, "runs")} | {
            "scope": scope,
            "seconds": in_words(rule.seconds) if rule.seconds else "",
            "emails": "\n".join(rule.emails),
            "notify_workflow": rule.notify_workflow_id,
        }
        super().__init__(data, initial=initial, label_suffix="")
        self._rule, self._rights, self._label = rule, rights, partial(name_with_folder, rights)
        fields: dict[str, Any] = self.fields
        fields["notify_workflow"].queryset = self._workflows(Level.RUN)
        fields["notify_workflow"].label_from_instance = self._label
        if rule.notify_workflow and rights.level(rule.notify_workflow) < Level.RUN:
            fields["notify_workflow"].help_text = "Saving removes the present one, which you may not run."
        if rule._state.adding:
            fields["scope"].choices = self._scopes()
        else:
            del fields["scope"]
        if not is_configured():
            fields["emails"].help_text = "This needs a mail server, and none is set up."
        if rule.webhook_host:
            fields["webhook_url"].help_text = f"Now at {rule.webhook_host}. Leave this empty to keep it."
            fields["webhook_secret"].help_text = "Leave this empty to keep it."
        else:
            del fields["remove_webhook"]

    def apply(self) -> tuple[str | None, str | None]:
        """Fills the rule in. Returns the webhook's address and secret, as the verb takes them."""
        given, rule = self.cleaned_data, self._rule
        for name in (*_PLAIN_FIELDS, "seconds", "notify_workflow"):
            setattr(rule, name, given[name])
        rule.runs, rule.emails = given["runs"] or rule.runs, given["emails"].splitlines()
        if "scope" in given:
            kind, _, pk = given["scope"].partition(":")
            setattr(rule, f"{kind}_id", UUID(pk))
        url = "" if given.get("remove_webhook") else given["webhook_url"] or None
        return url, given["webhook_secret"] or None

    def _scopes(self) -> list[Any]:
        rights = self._rights
        folders = [
            (f"folder:{each.pk}", shown_path(rights, each.pk)) for each in in_tree_order(rights, Level.MANAGE)
        ]
        workflows = [(f"workflow:{each.pk}", self._label(each)) for each in self._workflows(Level.MANAGE)]
        return [group for group in (("Folders", folders), ("Workflows", workflows)) if group[1]]

    def _workflows(self, level: Level) -> QuerySet[Workflow]:
        return self._rights.workflows(level).only("name", "folder").order_by("name")
