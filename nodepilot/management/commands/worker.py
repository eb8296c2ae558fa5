from nodepilot.management.serving import ServingCommand


class Command(ServingCommand):
    help = "Run only a worker: a supervised django-q2 cluster."
    runs_web = False
