from django.db.models import CASCADE, SET_NULL, QuerySet


def delete_cascade(queryset: QuerySet) -> None:
    """Delete `queryset` and its dependent rows, one statement per table. Django's delete() would load every row."""
    for relation in queryset.model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete and (relation.one_to_many or relation.one_to_one):
            related_rows = relation.related_model._base_manager.filter(**{f"{relation.field.name}__in": queryset})
            if relation.on_delete is SET_NULL:
                related_rows.update(**{relation.field.name: None})
            elif relation.on_delete is CASCADE and relation.related_model is not queryset.model:
                delete_cascade(related_rows)
    queryset._raw_delete(queryset.db)
