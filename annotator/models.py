from annotator.batches.models import *  # noqa: F403
from annotator.flags.models import *  # noqa: F403
from annotator.importing.models import *  # noqa: F403
from annotator.items.models import *  # noqa: F403
from annotator.labelling.models import *  # noqa: F403
