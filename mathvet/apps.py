from django.apps import AppConfig
from django.utils.translation import gettext

from mathvet.translation import set_translator


class MathVetConfig(AppConfig):
    name = "mathvet"
    verbose_name = "MathVet"

    def ready(self) -> None:
        set_translator(gettext)
