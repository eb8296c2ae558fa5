from django.contrib.auth.management.commands import changepassword

from nodepilot.core.management.accounts import AuditedAccountCommand


class Command(AuditedAccountCommand, changepassword.Command):
    action = "user.password"
    detail = "set on the command line"
