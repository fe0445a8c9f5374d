import numpy as np
import pytest

from taming.app.robots import bundled_scenes, locate_robot
from taming.support.files import read_text

FILES = [locate_robot("ur5"), *bundled_scenes().values()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("word", ["×", "é", "N·m", "°", "Körper"])
def test_a_few_letters_outside_ascii_come_back_wherever_they_are(word, encoding, tmp_path):
    rng = np.random.default_rng(0)
    for path in FILES:
        text = path.read_text("utf-8").encode("ascii", "ignore").decode()
        for place in rng.integers(len(text), size=rng.integers(1, 20)):
            text = text[:place] + word + text[place:]
        (tmp_path / "saved").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "saved") == text


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b'name = "fef\xe9c\xc5"\n', 'name = "feféc\u00c5"\n'),
        ("épaule".encode() + bytes(3001), "épaule"),
    ],
)
def test_short_or_padded_files_are_not_taken_for_another_encoding(data, text, tmp_path):
    (tmp_path / "saved").write_bytes(data)
    assert read_text(tmp_path / "saved") == text
