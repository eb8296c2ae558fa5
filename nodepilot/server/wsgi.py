import os

from django.core.wsgi import get_wsgi_application
from django.db.backends.signals import connection_created

from nodepilot.core.idle_transactions import limit_web_connection
from nodepilot.server.booting import frozen_from_gc
from nodepilot.server.unread_bodies import announcing_close

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "nodepilot.settings")
connection_created.connect(limit_web_connection)
with frozen_from_gc():
    application = get_wsgi_application()
application_for_granian = announcing_close(application)
