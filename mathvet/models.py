from mathvet.accounts.models import Invitation, Token, User
from mathvet.history.models import Event
from mathvet.jobs.models import Job

__all__ = ["Event", "Invitation", "Job", "Token", "User"]
