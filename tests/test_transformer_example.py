"""The transformer example takes a user's text file, or says what is wrong with it."""

import pytest

from examples import char_transformer as example


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(contents):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["char_transformer.py", "text.txt", "--steps", "2"])
        if contents is not None:
            (tmp_path / "text.txt").write_bytes(contents)
        example.main()

    return run


def test_the_shortest_text_in_any_alphabet(run, capsys):
    run(("é你好" * example.SHORTEST)[: example.SHORTEST].encode())
    assert "characters of 3 kinds" in (printed := capsys.readouterr().out)
    assert "é你好" * 5 in printed


@pytest.mark.parametrize(
    ("contents", "message"),
    [(None, "cannot read text.txt"), (b"tiny", "too short: 4"), (b"\xff" * 999, "not UTF-8")],
    ids=["missing", "short", "binary"],
)
def test_a_file_that_will_not_do(run, capsys, contents, message):
    with pytest.raises(SystemExit):
        run(contents)
    assert message in capsys.readouterr().err
