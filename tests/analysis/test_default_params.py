"""The defaults that the app shows are those that a fit takes."""

import pytest

from stacklab.analysis.plan import default_params
from stacklab.models.catalogue import CATALOGUE
from stacklab.models.learners.base import CHOSEN
from stacklab.recipe import Recipe, model_keys


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name != "tabicl"])
def test_to_spell_out_the_defaults_changes_no_score(make_folder, stacklab, name):
    if not CATALOGUE[name].installed():
        pytest.skip(f"{name} is not installed")
    recipe = Recipe(data=make_folder("regression"), mode="holdout")
    defaults = default_params(recipe, name, list(CATALOGUE[name].space))
    assert defaults.keys() == CATALOGUE[name].space.keys()
    params = {key: value for key, value in defaults.items() if value != CHOSEN}
    spelled = recipe.replace(models=[name, "same"], model={"same": model_keys(name, params)})
    (recipe.data / "recipe.toml").write_text(spelled.to_toml())
    own, same = stacklab("--batch", "--json", "--config", "data/recipe.toml").json["models"]
    assert own["score"] == pytest.approx(same["score"], rel=1e-6)
