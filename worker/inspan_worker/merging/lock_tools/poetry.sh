# Poetry 1 moves every pin unless it is told not to. Poetry 2 keeps them, and has no such option.
export POETRY_VIRTUALENVS_CREATE=false
case "$(poetry --version)" in
    *"version 1."*) poetry lock --no-interaction --no-update ;;
    *) poetry lock --no-interaction ;;
esac
