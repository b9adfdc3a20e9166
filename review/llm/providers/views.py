from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters
from django_htmx.http import HttpResponseClientRefresh

from mathvet.errors import ConflictError
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from review.llm.providers import actions
from review.llm.providers.models import Provider


class ProviderForm(forms.ModelForm):
    class Meta:
        model = Provider
        fields = actions.PROVIDER_FIELDS
        widgets = {"key": forms.PasswordInput({"autocomplete": "off"})}

    def validate_unique(self) -> None:
        """Skip the uniqueness check: an existing name updates that provider."""


@page_view(Role.ADMIN, "GET POST")
@sensitive_post_parameters("key")
def manage_providers(request: Request) -> HttpResponse:
    if request.method == "POST":
        fields = clean_form(ProviderForm(request.POST))
        if "new" in request.POST and Provider.objects.filter(name=fields["name"]).exists():
            raise ConflictError(_("That name is taken."))
        actions.save_provider(by=request.user, revision=request.POST.get("revision"), **fields)
        return HttpResponseClientRefresh()
    provider_forms = [
        ProviderForm(instance=provider, auto_id=f"endpoint-{provider.pk}-%s")
        for provider in Provider.objects.order_by("name")
    ]
    return render(request, "review/llm/providers/endpoints.html", {"known": provider_forms, "new": ProviderForm()})


@page_view(Role.ADMIN, "POST")
def delete_provider(request: Request, endpoint_id: int) -> HttpResponse:
    actions.delete_provider(endpoint_id, by=request.user)
    return HttpResponseClientRefresh()
