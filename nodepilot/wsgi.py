import os

from django.core.wsgi import get_wsgi_application

from nodepilot.booting import loading_for_good

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "nodepilot.settings")
with loading_for_good():
    application = get_wsgi_application()
