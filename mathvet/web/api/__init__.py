from mathvet.web.api.endpoints import (
    ApiRequest,
    ProblemSerializer,
    api_endpoint,
    build_query_parameters,
    build_revision_field,
    handle_exception,
    validate_data,
)

__all__ = [
    "ApiRequest",
    "ProblemSerializer",
    "api_endpoint",
    "build_query_parameters",
    "build_revision_field",
    "handle_exception",
    "validate_data",
]
