import os

from django.core.wsgi import get_wsgi_application

from mathvet.web.request_limits import limit_requests

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mathvet.settings")
application = limit_requests(get_wsgi_application())
