import pytest

import taming
from tests.adapters.formats.log.logs import ARM


@pytest.fixture
def read(tmp_path):
    def read(content, robot=ARM, **settings):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "log.csv").write_bytes(data)
        return taming.read_log(tmp_path / "log.csv", robot, **settings)

    return read
