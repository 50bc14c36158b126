import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file, exactly as given."""

    def save(content, name="bars.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save
