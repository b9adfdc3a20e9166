from review.adjudication.bulk.models import *  # noqa: F403
from review.decisions.models import *  # noqa: F403
from review.exports.models import *  # noqa: F403
from review.fixes.models import *  # noqa: F403
from review.fixes.repairs.models import *  # noqa: F403
from review.llm.providers.models import *  # noqa: F403
from review.llm.scoring.models import *  # noqa: F403
from review.llm.suggestions.models import *  # noqa: F403
