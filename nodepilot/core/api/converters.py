from django.urls.converters import UUIDConverter


class GuidConverter(UUIDConverter):
    """Windows tools often write ids in capitals."""

    regex = UUIDConverter.regex.replace("a-f", "a-fA-F")
