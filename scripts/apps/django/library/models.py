from django.db import models


class Profile(models.Model):
    name = models.CharField(max_length=50)
    avatar = models.FileField(upload_to="avatars/", default="avatars/default.png")


class Document(models.Model):
    owner = models.ForeignKey(Profile, on_delete=models.CASCADE)
    title = models.CharField(max_length=50)
    file = models.FileField(upload_to="documents/", blank=True)
