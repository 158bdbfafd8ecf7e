import socket
import sys
from dataclasses import replace

import pytest
from pydantic import SecretStr

from copylift.errors import NotReadyError, UnavailableError
from copylift.store.backups import back_up
from copylift.store.model_store import ModelStore
from copylift.store.models import (
    delete_pruned_files,
    drafting,
    find_model,
    keep_model,
    mark_pruned,
    models_folder,
    read_models,
    upload_models,
)
from copylift.store.restoring import restore


def keep(workspace):
    with drafting(workspace) as draft, workspace.engine.begin() as connection:
        (draft / "decoder").mkdir()
        (draft / "decoder" / "weights").write_text("1")
        return keep_model(connection, "writer", draft, {})


def machine(workspace, name, store):
    """Another machine on the same database."""
    home = workspace.settings.home.with_name(name)
    home.mkdir(exist_ok=True)
    changes = {"home": home, "model_store": store and SecretStr(store)}
    return replace(workspace, settings=workspace.settings.model_copy(update=changes))


@pytest.fixture(params=["folder", "memory", "s3"])
def store(request, tmp_path, monkeypatch):
    if request.param != "s3":
        yield str(tmp_path / "a store") if request.param == "folder" else f"memory://{tmp_path.name}/models"
        return
    s3fs, moto = pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("no_proxy", "*")
    s3fs.S3FileSystem.clear_instance_cache()
    bucket = f"shop-{server.get_host_and_port()[1]}"
    s3fs.S3FileSystem().mkdir(bucket)
    yield f"s3://{bucket}/models"
    server.stop()


def test_training_clears_abandoned_drafts_and_nothing_else(workspace):
    with drafting(workspace) as draft, workspace.engine.begin() as connection:
        (draft / "weights").write_text("1")
        kept = keep_model(connection, "writer", draft, {"loss": 0.5}, made_for="round-1 tune")
    (models_folder(workspace) / "killed.draft").mkdir()

    with drafting(workspace) as first, drafting(workspace) as second:
        assert set(models_folder(workspace).iterdir()) == {kept.path(workspace), first, second}

    assert list(models_folder(workspace).rglob("*")) == [
        kept.path(workspace),
        kept.path(workspace) / "weights",
    ]
    with workspace.engine.connect() as connection:
        assert find_model(connection, "writer", made_for="round-1 tune") == kept
        assert find_model(connection, "uplift") is None


def test_machines_share_models_through_the_store_until_they_are_pruned(workspace, store):
    trainer, api = machine(workspace, "trainer", store), machine(workspace, "api", store)
    old, new = keep(trainer), keep(trainer)
    assert (old.path(api) / "decoder" / "weights").read_text() == "1"

    with workspace.engine.begin() as connection:
        mark_pruned(connection, [old.model_id])
    assert [delete_pruned_files(trainer), delete_pruned_files(trainer)] == [1, 0]
    assert ModelStore.of(api.settings).names() == {new.folder}
    for own in (trainer, api):
        assert [new.path(own)] == list(models_folder(own).iterdir())
    with workspace.engine.connect() as connection, pytest.raises(NotReadyError, match="pruned"):
        read_models(connection, "writer")[0].path(api)


def test_earlier_models_are_uploaded_and_a_backup_fetches_them(workspace, store, server, tmp_path):
    model, api = keep(workspace), machine(workspace, "api", store)
    with pytest.raises(NotReadyError, match="upload-models"):
        model.path(api)
    assert [upload_models(machine(workspace, "home", store)) for _ in range(2)] == [1, 0]
    made = back_up(api, tmp_path / "shop.zip")

    with server.database() as url:
        settings = machine(workspace, "restored", f"{store}-again").settings
        restore(settings.model_copy(update={"database_url": SecretStr(url)}), made.file)
    assert (model.path(machine(workspace, "third", f"{store}-again")) / "decoder" / "weights").exists()


def test_a_damaged_file_in_the_store_is_not_cached(workspace, tmp_path):
    model = keep(machine(workspace, "trainer", str(tmp_path / "store")))
    (tmp_path / "store" / model.folder / "decoder" / "weights").write_text("2")
    api = machine(workspace, "api", str(tmp_path / "store"))
    with pytest.raises(UnavailableError, match="decoder/weights is damaged"):
        model.path(api)
    assert list(models_folder(api).iterdir()) == []


def test_a_model_that_the_store_did_not_take_is_not_recorded(workspace, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError, match="Cannot write to the model store"):
        keep(machine(workspace, "trainer", str(tmp_path / "file")))
    with workspace.engine.connect() as connection:
        assert find_model(connection, "writer") is None


def test_a_store_that_cannot_be_opened_is_named_without_its_password(workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url in ("gs://bucket", "s4://me:hush@b", f"ftp://me:hush@127.0.0.1:{closed.getsockname()[1]}/m"):
            with pytest.raises(UnavailableError, match="COPYLIFT_MODEL_STORE") as caught:
                keep(machine(workspace, "trainer", url))
            assert "hush" not in str(caught.value)
