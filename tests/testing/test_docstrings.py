"""The example in the docstring of each public name runs."""

import doctest

import pytest

from purex import testing


@pytest.mark.parametrize("name", testing.__all__)
def test_the_example_runs(name):
    (example, *_) = doctest.DocTestFinder().find(getattr(testing, name), name, globs={})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0 and failed == 0
