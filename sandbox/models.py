from sandbox.evidence.models import *  # noqa: F403
from sandbox.verifiers.reward_functions.models import *  # noqa: F403
from sandbox.verifiers.tasks.models import *  # noqa: F403
