import os

import pytest

from purex import limits
from purex.errors import InputError
from purex.files.text import read_text
from purex.printing import printable

TEXT = 'arms = ["Café crème", "Größe – 5 €"]\nm = 2\n'


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings_and_line_ends(tmp_path, encoding, end):
    (tmp_path / "f").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert read_text(tmp_path / "f") == TEXT


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Контрольная группа,1\nНовая страница,0\nСтарый вариант,1\n"),
        ("cp1250", "Żółta łódź,1\nZielona gęś,0\nMały przycisk,1\n"),
        ("cp932", "新しいページ,1\n古いデザイン,0\nコントロール,1\n"),
        ("gb18030", "对照组的页面,1\n新的设计方案,0\n我们的旧版本,1\n"),
    ],
)
def test_other_windows_code_pages(tmp_path, encoding, text):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "f") == text


def test_an_accent_far_down_the_file(tmp_path):
    text = "plain\n" * 200_000 + "é\n"
    (tmp_path / "f").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
        (b"a\nb\0\n", "line 2 has a zero byte"),
        ("é\n".encode() + "é\n".encode("cp1252"), "line 1 is UTF-8 and line 2 is not"),
        ("abc".encode("utf-16")[:-1], "not utf-16 text throughout"),
    ],
)
def test_what_is_not_text(tmp_path, data, message):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "f")


def test_missing_folder_and_too_big(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="does not exist"):
        read_text(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)
    (tmp_path / "f").write_text("x" * 11)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="11 bytes; the limit is 10"):
        read_text(tmp_path / "f")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "f")
    with pytest.raises(InputError, match="pipe"):
        read_text(tmp_path / "f")


def test_printable():
    assert printable("a\x1b[2J\r\n\x9b\u202e\ud800") == r"a\x1b[2J\r\n\x9b\u202e\ud800"
    assert printable("Café\u00a0新 👩\u200d🔬 a\\b") == "Café\u00a0新 👩\u200d🔬 a\\b"
