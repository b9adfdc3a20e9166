from rest_framework import serializers

from mathvet.web.api import build_revision_field


class ItemRevisionSerializer(serializers.Serializer):
    """The optional result of `lifecycle.get_revision`, as the item's detail and the review queue return it."""

    revision = build_revision_field()
