import hashlib
import http.server
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save, save_file

from odr_jax import hub, pretrained, registry
from odr_jax.errors import InputError

REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
URL = f"https://huggingface.co/facebook/dinov2-small/resolve/{REVISION}/model.safetensors"
CURE = f"{URL}.*--config.weights.dinov2="


def small_dinov2(width=8):
    layers = {
        "attention.attention.query": (width, width),
        "attention.attention.key": (width, width),
        "attention.attention.value": (width, width),
        "attention.output.dense": (width, width),
        "mlp.fc1": (4 * width, width),
        "mlp.fc2": (width, 4 * width),
        "norm1": (width,),
        "norm2": (width,),
    }
    layers = {f"encoder.layer.0.{name}": shape for name, shape in layers.items()}
    layers |= {"layernorm": (width,), "embeddings.patch_embeddings.projection": (width, 3, 14, 14)}
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    shapes |= {f"encoder.layer.0.layer_scale{n}.lambda1": (width,) for n in (1, 2)}
    shapes["embeddings.cls_token"] = (1, 1, width)
    shapes["embeddings.position_embeddings"] = (1, 1370, width)
    return {name: np.ones(shape, np.float16) for name, shape in shapes.items()}


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr("time.sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def server(tmp_path, monkeypatch, waits):
    """An empty cache, and a hub of our own that has small weights where DINOv2's are pinned."""

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            if not URL.endswith(self.path):
                return self.send_error(404)
            if status := server.statuses.pop(0) if server.statuses else 200:  # 0 hangs up
                self.send_response(status)
                self.send_header("X-Repo-Commit", entry.file.revision)
                self.send_header("ETag", '"weights"')
                self.send_header("Content-Length", len(server.content))
                self.end_headers()
            return status == 200

        def do_GET(self):
            if self.do_HEAD():
                self.wfile.write(server.content)

    entry, content = registry.WEIGHTS["dinov2"], save(small_dinov2())
    file = entry.file._replace(sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(registry.WEIGHTS, "dinov2", entry._replace(file=file))
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content, server.statuses = content, []
        template = (
            f"http://127.0.0.1:{server.server_port}" + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def disconnect(server):
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("offline", [False, True])
def test_without_a_network_it_says_at_once_what_to_fetch(server, waits, monkeypatch, offline):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    disconnect(server)
    with pytest.raises(InputError, match=CURE):
        pretrained.params("dinov2")
    assert not waits


def test_a_cached_file_needs_no_network(server):
    copy = shutil.copy(pretrained.locate("dinov2"), constants.HF_HUB_CACHE)
    disconnect(server)
    assert pretrained.params("dinov2")["norm"]["scale"].tolist() == [1] * 8
    assert pretrained.digest("dinov2") == pretrained.digest("dinov2", copy)


def test_a_file_that_is_put_where_the_message_says_is_used(server, tmp_path, monkeypatch):
    monkeypatch.setenv("ODR_CACHE", str(tmp_path / "cache"))
    disconnect(server)
    with pytest.raises(InputError) as refusal:
        pretrained.params("dinov2")
    place = Path(re.search(r"save it as (\S+)\. ", str(refusal.value))[1])
    place.parent.mkdir(parents=True)
    place.write_bytes(server.content[:-1])
    with pytest.raises(InputError, match="is damaged"):
        pretrained.params("dinov2")
    place.write_bytes(server.content)
    assert pretrained.params("dinov2")["norm"]["scale"].tolist() == [1] * 8


@pytest.mark.parametrize("status", [429, 503, 0])
def test_a_hub_that_is_busy_or_hangs_up_is_asked_again(server, waits, status):
    server.statuses = [status] * 4
    assert pretrained.locate("dinov2").read_bytes() == server.content
    assert waits


@pytest.mark.parametrize(("status", "patient"), [(503, True), (403, False)])
def test_a_hub_that_keeps_refusing_is_quoted(server, waits, status, patient):
    server.statuses = [status] * 20
    with pytest.raises(InputError, match=rf"hub \([^(]*{status}.*{CURE}"):
        pretrained.locate("dinov2")
    assert bool(waits) == patient


def test_a_file_with_another_checksum_is_refused_until_the_right_one_comes(server):
    right, server.content = server.content, save(small_dinov2(16))
    for _ in ("downloaded", "cached"):
        with pytest.raises(InputError, match=f"SHA-256 is .*{CURE}"):
            pretrained.params("dinov2")
    server.content = right
    assert pretrained.locate("dinov2").read_bytes() == right


def test_a_local_file_of_another_size_is_read(tmp_path):
    file = tmp_path / "model.safetensors"
    save_file({f"dinov2.{name}": x for name, x in small_dinov2(16).items()}, file)
    params = pretrained.params("dinov2", tmp_path)
    assert pretrained.encoder(params, [1]).width == 16 and params["positions"].dtype == np.float32
    with pytest.raises(InputError, match="no layer 2"):
        pretrained.encoder(params, [1, 2])
    digest = pretrained.digest("dinov2", tmp_path)
    assert pretrained.digest("dinov2", str(file.rename(tmp_path / "moved"))) == digest
    save_file(small_dinov2(), file)
    assert pretrained.digest("dinov2", file) != digest


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layernorm.bias": np.ones(3)}, r"has the shape \[3\], not \[8\]"),
        ({"layernorm.bias": np.full(8, np.nan)}, "not finite"),
        ({"embeddings.register_tokens": np.ones(3)}, "registers"),
    ],
)
def test_wrong_tensors_are_named(tmp_path, changes, message):
    save_file(small_dinov2() | changes, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=f"{message}.*{CURE}"):
        pretrained.params("dinov2", tmp_path)


def test_missing_wrong_and_damaged_files_are_refused(tmp_path):
    with pytest.raises(InputError, match=f"there is no file.*{CURE}"):
        pretrained.params("dinov2", tmp_path)
    with pytest.raises(InputError, match="Did you mean dinov2"):
        pretrained.params("dino2")
    save_file(small_dinov2(), file := tmp_path / "model.safetensors")
    for name in ("vgg16", "wav2vec2"):
        with pytest.raises(InputError, match=f"does not hold the {name} weights: it has no tensor"):
            pretrained.params(name, file)
    for content in (file.read_bytes()[:-10], b"<html>Not found</html>", b""):
        file.write_bytes(content)
        with pytest.raises(InputError, match=f"is damaged.*{CURE}"):
            pretrained.params("dinov2", file)


def from_published(tensors, depth):
    return {"block1": tensors.norm("layernorm", 8)}


def encoder_for(params, layers):
    return ("our encoder", layers) if set(params) == {"block1"} else None


def test_an_encoder_needs_only_its_module_and_a_registry_entry(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="not an encoder's weights"):
        pretrained.encoder({"block1": {}}, [1])
    monkeypatch.setitem(sys.modules, "odr_jax.ours", sys.modules[__name__])
    entry = registry.WeightsEntry(hub.File("our/encoder", "main", ""), "ours:from_published")
    monkeypatch.setitem(registry.WEIGHTS, "ours", entry)
    with pytest.raises(InputError, match=r"our/encoder/resolve.*weights\.ours="):
        pretrained.params("ours", tmp_path)
    save_file(small_dinov2(), tmp_path / "model.safetensors")
    assert pretrained.encoder(pretrained.params("ours", tmp_path), [1]) == ("our encoder", (1,))


def test_importing_does_without_flax():
    program = "import sys, odr_jax.pretrained; assert 'flax' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
