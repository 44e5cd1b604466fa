from service.http.keys import read_keys


def test_a_role_may_be_typed_with_a_capital(tmp_path):
    (path := tmp_path / "keys.toml").write_text(
        '[[keys]]\nname = "Desk 1"\nrole = "Dispatcher"\nkey = "made-up-key-of-the-desk"'
    )
    assert [key.role for key in read_keys(path)] == ["dispatcher"]
