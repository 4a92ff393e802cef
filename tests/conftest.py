import pytest
from generated import write_dataset


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """3,000 generated training rows: three categories, a number and a list."""
    return write_dataset(tmp_path_factory.mktemp("data") / "tiny")
