"""Every use of Celery and kombu, some of it of their private parts."""
