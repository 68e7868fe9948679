import pytest

from railgraph import ConfigError
from railgraph.core.settings import Settings

TABLE = '[tool.railgraph]\nmodel = "local"\ntimeout = 5\n'


def test_the_nearest_file_with_the_table_is_used(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    (tmp_path / "pyproject.toml").write_bytes(TABLE.replace("\n", "\r\n").encode("utf-8-sig"))
    (inner / "pyproject.toml").write_text("[project]\n")
    assert Settings.load(inner) == Settings(model="local", timeout=5)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[tool.railgraph]\nmodle = 'x'", "modle"),
        (b"[tool.railgraph]\nretries = '3'", "retries"),
        (b"[tool.railgraph", "TOML"),
        (TABLE.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_flaw_is_named_with_its_file(tmp_path, content, words):
    (tmp_path / "pyproject.toml").write_bytes(content)
    with pytest.raises(ConfigError, match=rf"pyproject\.toml.*{words}"):
        Settings.load(tmp_path)
