from functools import partial

import pytest

from tests.chart.rendering import Rendered, copy_chart


@pytest.fixture(scope="session")
def render(helm, tmp_path_factory):
    """Takes Helm's flags, and values by keyword. See `Rendered`."""
    return partial(Rendered, helm, copy_chart(tmp_path_factory.mktemp("chart")))


@pytest.fixture(scope="session")
def default(render):
    return render(crds={})
