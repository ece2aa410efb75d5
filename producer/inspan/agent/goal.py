"""What `form_goal` returns."""

from inspan.agent.goal_outline import GoalOutline


class Goal(GoalOutline):
    """An intent made checkable. `run` takes one as its task, and sets its status to `achieved` or `failed`."""

    status: str = "pending"
