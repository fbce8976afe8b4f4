"""Finding plugins, and surviving the broken ones."""

import math
import sys
import textwrap

import numpy as np
import pytest

import purex
from purex import registry
from purex.testing import check_structure


def offering(name, hook="purex_structures", value=None):
    return f"""
        import purex

        class Mine(purex.BestArm):
            pass

        @purex.hookimpl
        def {hook}():
            return {value or f"{{{name!r}: Mine}}"}
    """


@pytest.fixture(autouse=True)
def fresh_registry():
    registry.installed.cache_clear()
    yield
    registry.installed.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution with an entry point, as an installer would."""
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def install(package, source):
        modules.append(module := package.replace("-", "_"))
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[purex]\n{package} = {module}\n")

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def load(tmp_path):
    def load(source, name="plugin.py"):
        (tmp_path / name).write_text(textwrap.dedent(source))
        purex.load_plugin(tmp_path / name)

    return load


def test_an_entry_point_registers_its_structures(install):
    install("pkg-one", offering("mine"))
    assert type(purex.make("mine", 3)).__module__ == "pkg_one"
    assert registry.installed().find("structure", "mine").package == "pkg-one"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "no function marked"),
        (offering("x", hook="purex_structure"), "purex_structure"),
        (offering("x", value="1 / 0"), "ZeroDivisionError"),
        (offering("x", value="[Mine]"), "must return a dictionary"),
        (offering("a:b"), "no colon"),
    ],
)
def test_a_broken_plugin_is_reported_and_stops_no_other(install, source, cause):
    install("pkg-broken", source)
    install("pkg-good", offering("good"))
    (problem,) = registry.installed().problems
    assert "pkg-broken" in problem and cause in problem
    assert purex.make("good", 3).n_arms == purex.make("best-arm", 3).n_arms == 3
    with pytest.raises(purex.InputError, match="pkg-broken failed to load"):
        purex.make("x", 3)


def test_a_name_that_two_plugins_offer_must_be_qualified(install):
    install("pkg-a", offering("twice"))
    install("pkg-b", offering("twice"))
    with pytest.raises(purex.PluginError, match="'pkg-a:twice'"):
        purex.make("twice", 3)
    assert type(purex.make("pkg-b:twice", 3)).__module__ == "pkg_b"


def test_a_plugin_cannot_replace_a_built_in(install):
    install("pkg-usurper", offering("best-arm"))
    assert type(purex.make("best-arm", 3)) is purex.BestArm
    assert "pkg-usurper:best-arm" in registry.installed().problems[0]
    assert type(purex.make("pkg-usurper:best-arm", 3)).__name__ == "Mine"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: purex.make("best_arm", 3), "Did you mean 'best-arm'"),
        (lambda: purex.make("zzzzzz", 3), "Choose from"),
        (lambda: purex.make("best-arm", 3, "bernouli"), "Did you mean 'bernoulli'"),
        (lambda: purex.make("threshold", 3, treshold=1), "Did you mean 'threshold'"),
        (lambda: purex.make("top-m", 3), "missing a required argument: 'm'"),
        (lambda: purex.make("linear-best-arm", 3, features=np.eye(2)), "2 arms, not 3"),
        (lambda: registry.sampling_rule("fws-gaurded"), "Did you mean 'fws-guarded'"),
        (lambda: registry.stopping_rule(3), "a name or a purex.StoppingRule"),
    ],
)
def test_mistakes_get_advice(call, message):
    with pytest.raises(purex.InputError, match=message):
        call()


def test_a_file_is_loaded_once(load):
    load(offering("from-file"))
    first = type(purex.make("from-file", 3))
    load(offering("from-file"))
    assert type(purex.make("from-file", 3)) is first and not registry.installed().problems


def test_a_bad_file_is_an_error_and_can_be_mended(load, tmp_path):
    with pytest.raises(purex.PluginError, match="does not exist"):
        purex.load_plugin(tmp_path / "absent.py")
    with pytest.raises(purex.PluginError, match=r"must end in \.py"):
        load(offering("x"), "plugin.txt")
    with pytest.raises(purex.PluginError, match="purex_structure"):
        load(offering("mended", hook="purex_structure"))
    load(offering("mended"))
    assert purex.make("mended", 2).n_arms == 2


@pytest.mark.parametrize(
    ("target", "message"),
    [("3", "registered as a class"), ("lambda n_arms: 1", "not a purex"), ("'no:Such'", "to load")],
)
def test_what_is_not_a_structure_fails_when_asked_for(load, target, message):
    load(offering("odd", value=f"{{'odd': {target}}}"))
    with pytest.raises(purex.PluginError, match=message):
        purex.make("odd", 3)


def test_a_plugin_family_works_everywhere(load):
    load("""
        import numpy as np
        import purex

        class Binomial(purex.Family):
            divergence_name, low, high, integral = "bernoulli", 0.0, 10.0, True

            def scales(self, n_arms):
                return np.full(n_arms, 10.0)

            def sample(self, rng, arms, means):
                return rng.binomial(10, means / 10).astype(float)

        @purex.hookimpl
        def purex_families():
            return {"binomial": Binomial}
    """)
    structure, means = purex.make("best-arm", 3, "binomial"), np.array([3.0, 5.0, 4.0])
    single = purex.lower_bound(purex.BestArm(3, purex.Bernoulli()), means / 10)
    time = purex.lower_bound(structure, means).characteristic_time
    assert time == pytest.approx(single.characteristic_time / 10, rel=1e-6)
    runs = purex.simulate(structure, means, runs=20, seed=0)
    assert runs.decided.all() and runs.correct.all()
    assert check_structure(structure, effort=0.1)


def test_a_stopping_rule_in_plain_python_matches_the_compiled_one(load):
    load("""
        import math
        import purex

        class LogLog(purex.StoppingRule):
            def threshold(self, counts, delta):
                return math.log((1 + math.log(counts.sum())) / delta)

        @purex.hookimpl
        def purex_stopping_rules():
            return {"log-log": LogLog}
    """)
    options = {"mu": [0.0, 1.0, 0.3], "runs": 10, "seed": 0, "sampling": "fws"}
    mine = purex.simulate(purex.BestArm(3), stopping="log-log", **options)
    theirs = purex.simulate(purex.BestArm(3), stopping="heuristic", **options)
    assert mine.samples.tolist() == theirs.samples.tolist()
    assert registry.stopping_rule("log-log").guarantee == "heuristic"


def test_a_threshold_that_is_not_a_number_is_never_evidence():
    class Undefined(purex.StoppingRule):
        def threshold(self, counts, delta):
            return math.nan

    with pytest.raises(purex.SolverError, match=r"Undefined\.threshold"):
        purex.simulate(purex.BestArm(2), [0, 1], runs=1, stopping=Undefined())


def test_a_plugin_can_register_a_sampling_rule(load):
    load(offering("my-fws", hook="purex_sampling_rules", value="{'my-fws': purex.FWS}"))
    mine, theirs = (
        purex.simulate(purex.BestArm(3), [0, 1, 0.3], runs=5, seed=0, sampling=name).samples
        for name in ("my-fws", "fws")
    )
    assert mine.tolist() == theirs.tolist()
