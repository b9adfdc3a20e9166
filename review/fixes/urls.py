from django.urls import path

from review.fixes import api, views

urlpatterns = [
    path("batches/<str:name>/fixes/", views.list_fixes, name="fixes"),
    path("batches/<str:name>/fixes/next/", views.claim_next_item, name="fix-next"),
    path("batches/<str:name>/funnel/", views.show_funnel_panel, name="funnel-panel"),
    path("items/<int:item_id>/fix/", views.open_editor, name="fix-editor"),
    path("items/<int:item_id>/drop/", views.drop_item, name="drop"),
    path("fixes/<int:fix_id>/", views.show_fix, name="fix"),
    path("fixes/<int:fix_id>/save/", views.save_fix, name="fix-save"),
    path("fixes/<int:fix_id>/checks/", views.show_checks, name="fix-checks"),
    path("fixes/<int:fix_id>/propose/", views.propose_fix, name="fix-propose"),
    path("fixes/<int:fix_id>/accept/", views.accept_fix, name="fix-accept"),
    path("fixes/<int:fix_id>/send-back/", views.send_back_fix, name="fix-send-back"),
    path("fixes/<int:fix_id>/revert/", views.revert_fix, name="fix-revert"),
    path("fixes/<int:fix_id>/comment/", views.create_comment, name="fix-comment"),
    path("fixes/<int:fix_id>/discard/", views.discard_fix, name="fix-discard"),
    path("fixes/<int:fix_id>/resume/", views.resume_fix, name="fix-resume"),
    path("api/v1/batches/<str:name>/funnel/", api.get_funnel, name="api-funnel"),
    path("api/v1/batches/<str:name>/fixes/", api.list_fixes, name="api-fixes"),
    path("api/v1/batches/<str:name>/fixes/next/", api.claim_next_item, name="api-fix-next"),
    path("api/v1/items/<int:item_id>/fixes/", api.create_draft, name="api-fix-draft"),
    path("api/v1/items/<int:item_id>/drop/", api.drop_item, name="api-drop"),
    path("api/v1/fixes/<int:fix_id>/", api.manage_fix, name="api-fix"),
    path("api/v1/fixes/<int:fix_id>/check/", api.check_fix, name="api-fix-check"),
    path("api/v1/fixes/<int:fix_id>/propose/", api.propose_fix, name="api-fix-propose"),
    path("api/v1/fixes/<int:fix_id>/accept/", api.accept_fix, name="api-fix-accept"),
    path("api/v1/fixes/<int:fix_id>/send-back/", api.send_back_fix, name="api-fix-send-back"),
    path("api/v1/fixes/<int:fix_id>/revert/", api.revert_fix, name="api-fix-revert"),
    path("api/v1/fixes/<int:fix_id>/comments/", api.create_comment, name="api-fix-comment"),
]
