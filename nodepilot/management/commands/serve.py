from nodepilot.management.serving import ServingCommand


class Command(ServingCommand):
    help = "Run the web server and a worker together."
