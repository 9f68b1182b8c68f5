"""The steps that scripts/apps.sh asks of the Django application. Each is a function, named by the first argument."""

import os
import platform
import sys
from contextlib import contextmanager

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()

# Models can be imported only after the setup.
import boto3
import storages
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import transaction
from library.models import Document, Profile

CONTENT = b"the bytes of a file"


def versions():
    print(
        f"Python {platform.python_version()}, Django {django.get_version()},",
        f"django-storages {storages.__version__}, boto3 {boto3.__version__}",
    )


def seed():
    """What the application holds before it meets Reaper."""
    call_command("migrate", run_syncdb=True, verbosity=0)
    default_storage.save(Profile().avatar.name, ContentFile(CONTENT))
    for _ in range(20):
        Profile.objects.create(name="plain")
    for name in ["kept", "destroyed", "replaced", "reset"]:
        owner = Profile.objects.create(name=name, avatar=upload("me.png"))
        Document.objects.create(owner=owner, title="own", file=upload("Résumé 1.txt"))

    owner = Profile.objects.get(name="kept")
    Document.objects.create(owner=owner, title="no file")
    for title in ["bulk", "bulk", "bulk", "cleared", "rescued"]:
        Document.objects.create(owner=owner, title=title, file=upload("report.txt"))
    for title in ["half shared", "all shared"]:
        first = Document.objects.create(owner=owner, title=title, file=upload("shared.txt"))
        Document.objects.create(owner=owner, title=title, file=first.file.name)


def change():
    """Every way to let go of an object. It prints the keys that no row has ever named, which only a sweep can find."""
    Profile.objects.get(name="destroyed").delete()
    Profile.objects.get(name="replaced").avatar.save("me.png", ContentFile(CONTENT))
    Profile.objects.filter(name="reset").update(avatar=Profile().avatar.name)
    Document.objects.filter(title="bulk").delete()
    Document.objects.filter(title="cleared").update(file="")
    Document.objects.filter(title="half shared").first().delete()
    Document.objects.filter(title="all shared").delete()

    # After this no row names the default picture, which the next new profile needs.
    Profile.objects.filter(name="plain").first().avatar.save("me.png", ContentFile(CONTENT))
    Profile.objects.filter(avatar=Profile().avatar.name).delete()

    with rolled_back():
        Document.objects.get(title="rescued").delete()
    with rolled_back():
        owner = Profile.objects.get(name="kept")
        print(key_of(Document.objects.create(owner=owner, title="lost", file=upload("lost.txt")).file))


def read():
    """Reads every row's file and a new profile's picture, and prints their keys. A missing object raises."""
    files = [Profile().avatar]
    files += [profile.avatar for profile in Profile.objects.all()]
    files += [document.file for document in Document.objects.exclude(file="")]
    for file in files:
        with file.open() as opened:
            if opened.read() != CONTENT:
                sys.exit(f"{file.name} has other bytes than were stored")
        print(key_of(file))


def list_bucket():
    for stored in default_storage.bucket.objects.all():
        print(stored.key)


def upload(name):
    return ContentFile(CONTENT, name=name)


def key_of(file):
    return f"{settings.AWS_LOCATION}/{file.name}"


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


STEPS = {"versions": versions, "seed": seed, "change": change, "read": read, "list": list_bucket}
STEPS[sys.argv[1]]()
