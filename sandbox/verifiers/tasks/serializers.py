from rest_framework import serializers


class ProbeSerializer(serializers.Serializer):
    kind = serializers.CharField()
    answer = serializers.CharField(allow_null=True)
    reward = serializers.FloatField(allow_null=True)
    reason = serializers.CharField(help_text="Why there is no reward.")
    pass_ratio = serializers.FloatField()
    parsed = serializers.BooleanField(help_text="If false, pass_ratio is the reward.")
    timed_out = serializers.BooleanField()
    output = serializers.CharField()
    inferred = serializers.BooleanField(help_text="Not run: copied from a task that differs only in its answer.")


class ShownFindingSerializer(serializers.Serializer):
    code = serializers.CharField(source="finding")
    sentence = serializers.CharField(source="finding.sentence")
    probes = ProbeSerializer(many=True)


class AuditSerializer(serializers.Serializer):
    runner = serializers.CharField()
    at = serializers.DateTimeField()
    out_of_date = serializers.BooleanField(
        help_text="Audited by an older version of MathVet. The next audit reruns it."
    )
    unsupported = serializers.CharField(help_text="Why the runner could not run the task; otherwise empty.")
    untested = serializers.CharField(help_text="Why a task without findings is not sound; otherwise empty.")
    expected_answer = serializers.CharField(allow_null=True, help_text="As learned from the solution or the verifier.")
    findings = ShownFindingSerializer(many=True, source="finding_details")
    probes = ProbeSerializer(many=True)


class TaskSummarySerializer(serializers.Serializer):
    item = serializers.IntegerField(source="pk")
    row = serializers.IntegerField()
    path = serializers.CharField()
    state = serializers.CharField(help_text="unaudited, sound, faulty, untested or unsupported")
    findings = serializers.ListField(child=serializers.CharField())
    out_of_date = serializers.BooleanField(
        help_text="Audited by an older version of MathVet. The next audit reruns it."
    )
    inferred = serializers.BooleanField(help_text="Some of its probes were inferred, and not run.")
    changed = serializers.BooleanField(help_text="A fix has replaced the imported version.")
