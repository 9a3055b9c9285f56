import pytest

from tests.support.plane import ControlPlane


@pytest.fixture(scope="session")
def _control_plane():
    """Under pytest-xdist every worker has a session, and so a control plane, of its own."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def plane(_control_plane):
    """An empty real cluster with the default scheduler. Controllers run after `plane.start_controllers(...)`."""
    _control_plane.reset()
    yield _control_plane
    _control_plane.stop_controllers()
