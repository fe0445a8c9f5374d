"""Good texts with a few random edits, for the tests of parsers."""

import re

from hypothesis import strategies as st

_TOKEN = re.compile(r"[\d.]*\d|[^\W\d]+|.", re.DOTALL)
_COMMON = (
    *"\n\r\t\0 ,;|:.\"'#%()[]{}+-*/^_\\=°π²٣−é",
    *("", "0", "1", "-1", "2", "0,5", "1.425", "1e9", "1e-320", "1e200", "1e308", "1e999"),
    *("nan", "inf", "9" * 400, "9" * 5000, "(" * 300, " " * 1500, "a" * 1500),
)


@st.composite
def damaged(draw, texts, words):
    """Return one of `texts`, in which tokens and lines are replaced, repeated or left out.

    Args:
        words: What the parser gives a meaning to. The edits draw on these too.
    """
    text = draw(st.sampled_from(list(texts)))
    pieces = st.sampled_from(list(words)) | st.sampled_from(_COMMON) | st.text(max_size=3)
    for _ in range(draw(st.integers(1, 4))):
        edit = draw(st.sampled_from(["replace", "replace", "insert", "replace all", "line", "cut"]))
        parts = text.splitlines(keepends=True) if edit == "line" else _TOKEN.findall(text)
        if not parts:
            break
        i = draw(st.sampled_from(range(len(parts))))
        if edit == "line":
            parts[i] *= draw(st.sampled_from([0, 2]))
        elif edit == "cut":
            del parts[i:]
        elif edit == "replace all":
            piece = draw(pieces)[:20]
            parts = [piece if part == parts[i] else part for part in parts]
        else:
            parts[i] = draw(pieces) + (parts[i] if edit == "insert" else "")
        text = "".join(parts)
    return text
