from django.http import HttpResponse
from django.shortcuts import render

from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from review.items.history.entries import HistoryFilterForm, get_history_page

PAGE_SIZE = 100


@page_view(Role.ADMIN)
def show_history(request: Request) -> HttpResponse:
    form = HistoryFilterForm(request.GET)
    entries, next_start = get_history_page(request.user, clean_form(form), PAGE_SIZE)
    context = {"filters": form, "entries": entries, "start": form.cleaned_data["start"], "next_start": next_start}
    return render(request, "review/items/history/history.html", context)
