from nodepilot.management.serving import ServingCommand


class Command(ServingCommand):
    help = "Run only the web server: the admin and the API."
    runs_worker = False
