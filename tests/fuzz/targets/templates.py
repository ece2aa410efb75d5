"""A value never enters a shell step's code, and is never filled in again. No script is run."""

from inspan_core.job.recipes.templates import TEMPLATE, fill
from inspan_core.job.size import Size
from inspan_worker.kinds.recipe.templates import script

SEEDS = [
    "echo {{v}} \"<{{ a.b }}>\" '{{v}}' $'\\t{{v}}' # it's",
    "x=$(cat <<-'END'\n\t{{v}} $x\n\tEND\n); cat <<A <<B\n{{v}}\nA\nB\n",
    "[[ {{v}} -eq 1 ]] && echo $(( {{v}} << 2 )) `a {{v}}`",
]
WORDS = ["{{v}}", "{{a.b}}", "{{", "}}", "<<", "<<-", "<<<", "EOF", "\nEOF\n", "$(", "$((", "))", "$'", "[[", " -eq "]
VALUE = "\N{SNOWMAN}{{v}}"


def check(data):
    text = data.decode("ascii", errors="ignore")
    context = {"v": VALUE}
    uses = TEMPLATE.findall(text).count("v")
    assert fill(text, context, Size()).count(VALUE) == uses

    assignments = len({"v", *TEMPLATE.findall(text)})
    code = script(text, context).split("\n", assignments)[-1]
    assert VALUE not in code
    if "<<" not in text:
        assert code.count("${RECIPE_VAR_v}") >= uses
        assert TEMPLATE.search(text) or code == f"{text}\n"
