import pytest

from secondread import InputError, load_recipe, recipe_text


def test_budgets_and_options_lay_over_the_recipe():
    standard, paper = load_recipe("acos"), load_recipe("ACOS", "paper", validation={"seed": 3, "repeats": None})
    assert (standard.validation.folds, len(standard.decision.voters)) == (5, 7)
    assert (paper.validation.folds, paper.selection.agents, paper.selection.iterations) == (10, 10, 100)
    assert (paper.validation.seed, paper.validation.repeats) == (3, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_printed_recipe_reads_back_however_it_is_saved(tmp_path, encoding):
    (path := tmp_path / "mine.toml").write_text(f"# Étude\n{recipe_text('acos')}", encoding, newline="\r\n")
    assert load_recipe(path, "quick") == load_recipe("acos", "quick")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[selection]\nwolves = 3", "selection.wolves: there is no such key"),
        ("[budgets.paper.selection]\nwolves = 3", "selection.wolves"),
        ("[selection]\noptimizer = 'cat'", "choose from 'grey_wolf'"),
        ("[decision]\nvoters = ['oracle']", "no classifier 'oracle'"),
        ("[decision.voters]\nknn = { neighbors = 0 }", "knn.neighbors"),
        ("[decision.voters]\nknn = { k = 3 }", "knn.k"),
        ("[validation]\nfolds = 1", "validation.folds"),
        ("[cohort]\npatient_pattern = '('", "regular expression"),
        ("[decision]\nscalers = ['l1', 'l2']", 'need vote = "pairs"'),
        ("[decision]\nvote = 'pairs'\npairs = ['tree-oracle']", "tree-oracle"),
        ("[decision.voters]\ntree = { depth = { low = 5, high = 2 } }", "low must not exceed"),
        ("[features]\nmask_labels = 'left right'", "left=1,right=2"),
        ("[features]\nset = 'anosmia'\n[image]\nsize = 64", "volumes are not resized"),
        ("selection = 3", "selection"),
        ("budgets = 3", "must be a table"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_slip_is_named(tmp_path, text, cause):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_recipe(path)


def test_a_budget_that_a_recipe_lacks_is_refused():
    with pytest.raises(InputError, match="no budget 'paper'"):
        load_recipe(load_recipe("acos", "quick"), "paper")
