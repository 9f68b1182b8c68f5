import os

from psycopg2.extensions import parse_dsn

SECRET_KEY = "nothing is signed"
INSTALLED_APPS = ["library"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True

connection = parse_dsn(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": connection.pop("dbname"), "OPTIONS": connection},
}

DEFAULT_FILE_STORAGE = "storages.backends.s3boto3.S3Boto3Storage"
AWS_STORAGE_BUCKET_NAME = "media"
AWS_LOCATION = "uploads"
AWS_S3_FILE_OVERWRITE = False

AWS_S3_ENDPOINT_URL = os.environ["S3_ENDPOINT"]
AWS_S3_REGION_NAME = os.environ["S3_REGION"]
AWS_ACCESS_KEY_ID = os.environ["S3_ACCESS_KEY"]
AWS_SECRET_ACCESS_KEY = os.environ["S3_SECRET_KEY"]
AWS_S3_ADDRESSING_STYLE = "path"
