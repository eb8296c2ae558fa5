"""Importing this makes `<guid:…>` available in routes."""

from django.urls import register_converter
from django.urls.converters import UUIDConverter


class GuidConverter(UUIDConverter):
    """Windows tools often write ids in capitals."""

    regex = UUIDConverter.regex.replace("a-f", "a-fA-F")


register_converter(GuidConverter, "guid")
