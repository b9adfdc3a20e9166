from rest_framework import serializers


class RewardCallSerializer(serializers.Serializer):
    kind = serializers.CharField(help_text="reference, wrong, blank or equivalent.")
    reply = serializers.CharField()
    reward = serializers.FloatField(allow_null=True)
    error = serializers.CharField()
    timed_out = serializers.BooleanField()


class RewardResultSerializer(serializers.Serializer):
    findings = serializers.ListField(child=serializers.CharField())
    calls = RewardCallSerializer(many=True)


class RewardItemSerializer(RewardResultSerializer):
    id = serializers.IntegerField(source="item_id")
    row = serializers.IntegerField(source="item.row")
