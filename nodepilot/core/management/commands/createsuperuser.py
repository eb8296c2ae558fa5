from django.contrib.auth.management.commands import createsuperuser

from nodepilot.core.management.accounts import AuditedAccountCommand


class Command(AuditedAccountCommand, createsuperuser.Command):
    action = "user.create"
    detail = "a superuser, made on the command line"
