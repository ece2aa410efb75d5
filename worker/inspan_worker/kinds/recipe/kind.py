"""Shell steps and agents take turns, as a recipe says."""

from inspan_core.job.recipes.library import Library
from inspan_worker.attempt.kind import Assignment, Kind, Turns
from inspan_worker.kinds.recipe.earlier_comments import EarlierComments
from inspan_worker.kinds.recipe.recipe_player import RecipePlayer
from inspan_worker.kinds.recipe.step_runner import StepRunner


def start(assignment: Assignment) -> Turns:
    comments = EarlierComments(assignment.store, assignment.checkpoints)
    steps = StepRunner(assignment.agent, assignment.briefing, assignment.working_copy, assignment.log, comments)
    library = Library.from_stored(assignment.run.field("recipes"))
    return RecipePlayer(
        assignment.spec, library, steps, assignment.log, assignment.store, assignment.checkpoints
    ).play()


RECIPE = Kind(has_checkout=True, has_setup=True, has_gates=True, start=start)
