import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from fake_distributions import PLAIN, Site, site_fixture  # noqa: F401
from plain_loss import Plain

import boostcore
from boostcore import PluginError
from boostcore._cli.main import main
from boostcore.plugin import softmax
from boostcore.plugin._registry import Origin

OWN_LINK = """
from dataclasses import dataclass
from boostcore.plugin import softmax
from plain_loss import Plain

@dataclass
class Mine(Plain):
    sharpness: float = 1.0
    def probabilities(self, scores):
        return softmax(self.sharpness * scores)
"""


@dataclass
class Sharpened(Plain):
    sharpness: float = 1.0

    def probabilities(self, scores):
        return softmax(self.sharpness * scores)


@pytest.fixture
def X(three_classes):
    return three_classes[0]


@pytest.fixture
def train(three_classes):
    return lambda loss=None, **keywords: boostcore.train(*three_classes, loss, n_estimators=3, **keywords)


def test_listing_imports_nothing_and_loading_only_what_is_asked(site, train):
    site.install("fake-a", "first")
    site.install("fake-b", "second")
    assert {"first", "second", "abc-logit"} <= set(boostcore.available_losses())
    assert not {"fake_a", "fake_b"} & set(sys.modules)
    assert train("first").origin == Origin("first", "fake-a")
    assert {"fake_a", "fake_b"} & set(sys.modules) == {"fake_a"}


def test_listing_imports_no_built_in_either():
    script = "import sys, boostcore; boostcore.available_losses(); print('boostcore_losses' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_loss_installed_after_a_miss_is_found(site, train):
    with pytest.raises(ValueError, match="no loss is named 'late'"):
        train("late")
    site.install("fake-a", "late")
    assert train("late").n_rounds == 3


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("abc-logitboost", "abc-logit"),
        ("robust_logit", "robust-logit"),
        ("MART", "mart"),
        ("samme_r", "samme-r"),
    ],
)
def test_a_near_name_is_suggested(typed, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        boostcore.get_loss(typed)


def test_a_far_name_gets_the_list():
    with pytest.raises(ValueError, match=r"The choices are: .*mart"):
        boostcore.get_loss("zzz")


def test_a_near_parameter_is_suggested():
    with pytest.raises(PluginError, match=r"no parameter 'serch'\. Did you mean 'search'"):
        boostcore.get_loss("abc-logit", serch="all")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_dependency", "failed to import: ModuleNotFoundError.*absent_dependency"),
        ("def (", "failed to import: SyntaxError"),
        ("raise SystemExit(1)", "failed to import: SystemExit"),
        ("", "failed to import: AttributeError.*Mine"),
        ("class Mine: pass", "not a subclass of boostcore.plugin.Loss"),
        (PLAIN + "Mine.contract_version = 2", "contract version 2, but this boostcore has version 1"),
        (PLAIN + "Mine.__init__ = lambda self, needed: None", "failed to start: .*needed"),
    ],
)
def test_a_broken_plugin_is_named_and_harms_no_other(site, train, source, cause):
    site.install("fake-broken", "broken", source=source)
    site.install("fake-sound", "sound")
    with pytest.raises(PluginError, match=f"loss 'broken' from 'fake-broken' .*{cause}"):
        train("broken")
    assert "broken" in boostcore.available_losses()
    assert train("sound").n_rounds == train("mart").n_rounds == 3


def test_a_path_object_on_the_path_does_no_harm(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    assert "mart" in boostcore.available_losses()


def test_the_first_version_on_the_path_hides_the_others(site, monkeypatch, tmp_path):
    site.install("my-loss", "mine")
    older = Site(tmp_path)
    older.install("My_Loss", "mine", "dropped", source="raise ImportError")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert type(boostcore.get_loss("mine")).__module__ == "my_loss"
    assert "dropped" not in boostcore.available_losses()


@pytest.mark.parametrize(
    "entries", ["[console_scripts]\na = b:c\na = b:d\n", "[console_scripts]\nnonsense\n"]
)
def test_a_fault_in_another_packages_entry_points_does_no_harm(site, train, entries):
    site.install("fake-a", "mine")
    site.install("unrelated")
    (site.folder / "unrelated-1.0.dist-info" / "entry_points.txt").write_text(entries)
    assert train("mine").n_rounds == 3


def test_malformed_entry_points_of_a_plugin_get_a_warning(site):
    site.install("fake-a", "nonsense\nmine")
    with pytest.warns(UserWarning, match="metadata is malformed"):
        assert "mart" in boostcore.available_losses()


NEEDS_WIDTH = """
from dataclasses import dataclass
from plain_loss import Plain

@dataclass
class Mine(Plain):
    width: float
    depth: int = 2
"""


def test_a_required_parameter_is_listed_and_asked_for(site, train, capsys):
    site.install("fake-a", "mine", source=NEEDS_WIDTH)
    assert main(["losses"]) == 0
    assert "Parameters: width=(required) depth=2" in capsys.readouterr().out
    with pytest.raises(PluginError, match="needs a value for 'width' in loss_params"):
        train("mine")
    assert train("mine", loss_params={"width": 3}).loss_params == {"width": 3, "depth": 2}


def test_compare_passes_on_a_required_parameter(site, three_classes):
    site.install("fake-a", "mine", source=NEEDS_WIDTH)
    given, lacking = (
        boostcore.compare(*three_classes, ["mine", "mart"], loss_params=params, n_estimators=2)
        for params in ({"width": 3}, None)
    )
    assert given["mine"].failure is None
    assert "needs a value for 'width'" in lacking["mine"].failure


def test_a_built_in_keeps_its_name_and_the_rival_stays_reachable(site, train):
    site.install("fake-a", "mart")
    assert {"mart", "fake-a:mart"} <= set(boostcore.available_losses())
    assert train("mart").origin == train("boostcore:mart").origin == Origin("mart", "boostcore")
    assert train("fake-a:mart").origin == train("Fake_A:mart").origin == Origin("mart", "fake-a")


def test_neither_of_two_rivals_wins(site, train, tmp_path):
    site.install("fake-a", "mine")
    train("mine").save(tmp_path / "model")
    site.install("fake-b", "mine")
    with pytest.raises(PluginError, match="ask for 'fake-a:mine' or 'fake-b:mine'"):
        train("mine")
    assert {"mine", "fake-a:mine", "fake-b:mine"} & set(boostcore.available_losses()) == {
        "fake-a:mine",
        "fake-b:mine",
    }
    assert type(boostcore.get_loss("fake-b:mine")).__module__ == "fake_b"
    assert type(boostcore.load(tmp_path / "model").get_loss()).__module__ == "fake_a"


def test_a_class_that_its_package_only_re_exports_keeps_its_origin(site, train):
    site.install("fake-b", "borrowed", source="from test_registry import Sharpened as Mine")
    boostcore.get_loss("borrowed")
    assert train(Sharpened()).origin == Origin("borrowed", "fake-b")


def test_training_continues_under_either_of_two_names(site, train):
    site.install("fake-a", "mine", "alias")
    for name in ("mine", "alias"):
        assert train(init_model=train(name)).n_rounds == 6
    with pytest.raises(ValueError, match="init_model was trained with loss 'mine'"):
        train("mart", init_model=train("mine"))


def test_a_name_a_class_and_an_object_give_one_model(train, saved_bytes):
    loss = boostcore.get_loss("abc-logit", gap=1)
    expected = saved_bytes(train("abc-logit", loss_params={"gap": 1}))
    assert saved_bytes(train(loss)) == saved_bytes(train(type(loss), loss_params={"gap": 1})) == expected


def test_loss_params_leave_the_callers_object_alone(train):
    loss = boostcore.get_loss("abc-logit", gap=1)
    params = train(loss, loss_params={"warmup": 2}).loss_params
    assert (params["gap"], params["warmup"], loss.warmup) == (1, 2, 0)


@pytest.mark.parametrize("loss", [len, 3, object])
def test_anything_else_is_refused(train, loss):
    with pytest.raises(TypeError, match="loss must be a name or"):
        train(loss)


def test_an_unregistered_loss_with_its_own_link_is_pickled_with_the_model(train, X):
    model = train(Sharpened(3))
    expected = softmax(3 * model.raw_scores(X)).T
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)


def test_a_file_cannot_hold_an_unregistered_link_and_says_so(train, X, tmp_path):
    model = train(Sharpened(3))
    model.save(tmp_path / "model")
    loaded = boostcore.load(tmp_path / "model")
    with pytest.raises(PluginError, match=r"'Sharpened', which is not registered: set model\.loss_object"):
        loaded.predict(X)
    loaded.loss_object = Sharpened(**loaded.loss_params)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_notebook_class_with_a_standard_link_is_not_needed_again(train, X, tmp_path):
    class Local(Plain):
        pass

    model = train(Local)
    model.save(tmp_path / "model")
    assert np.array_equal(boostcore.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    assert train(init_model=model).n_rounds == 6


@pytest.fixture(params=["file", "pickle"])
def store(request, tmp_path):
    """Stores a model, and returns the function that reads it back."""

    def store(model):
        model.save(tmp_path / "model")
        pickled = pickle.dumps(model)
        return lambda: (
            pickle.loads(pickled) if request.param == "pickle" else boostcore.load(tmp_path / "model")
        )

    return store


def test_a_standard_link_predicts_without_its_plugin(site, train, X, store):
    site.install("fake-a", "mine")
    model = train("mine")
    read = store(model)
    site.uninstall_all()
    assert np.array_equal(read().predict_proba(X), model.predict_proba(X))
    with pytest.raises(PluginError, match="install 'fake-a'"):
        train(init_model=read())


def test_another_link_says_what_to_install(site, train, X, store):
    site.install("fake-a", "mine", source=OWN_LINK)
    model = train("mine", loss_params={"sharpness": 3})
    read = store(model)
    assert np.array_equal(read().predict_proba(X), softmax(3 * model.raw_scores(X)).T)
    site.uninstall_all()
    site.install("fake-b", "mine")  # the same name from elsewhere is no substitute
    with pytest.raises(PluginError, match="install 'fake-a'"):
        read().predict_proba(X)
    assert np.array_equal(read().decision_function(X), model.decision_function(X))
