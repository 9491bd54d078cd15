import json
import math
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.cli.running import contents, save_csv, save_npz, train
from tests.data.saving import save_idx
from tinygrad_edu import paths
from tinygrad_edu.cli import recipes
from tinygrad_edu.cli.folder import FILES
from tinygrad_edu.cli.train import how_to_resume
from tinygrad_edu.extras import MissingExtraError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def metrics_of(out):
    return json.loads((out / "metrics.json").read_text())


PAUSING_COMMAND = """
import sys, time
from tinygrad_edu.cli import folder, main

save = folder.RunFolder.save_checkpoint

def save_or_pause(self, settings, model, optimizer, history):
    if len(history) == 2:
        print("paused", file=sys.stderr, flush=True)
        while True:
            time.sleep(0.01)
    save(self, settings, model, optimizer, history)

folder.RunFolder.save_checkpoint = save_or_pause
sys.exit(main())
"""


def six_epochs(data, model):
    return "--data", data, "--model", model, "--epochs", "6", "--seed", "3"


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    """The files of a run that is far quicker to repeat than that of `finished`."""
    out = tmp_path_factory.mktemp("unbroken")
    assert train(out, *six_epochs(data, "two-layer")) == 0
    return contents(out)


@contextmanager
def running(out, options):
    """A run in its own process, held with its second epoch unsaved."""
    with subprocess.Popen(
        [sys.executable, "-c", PAUSING_COMMAND, "train", "--out", out, *options],
        stderr=subprocess.PIPE,
        text=True,
        # A background job would otherwise pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            said = "".join(takewhile(lambda line: line != "paused\n", process.stderr))
            assert "epoch 1/6" in said, said
            yield process
        finally:
            process.kill()


def test_a_run_writes_its_model_metrics_and_pictures(finished, sample):
    assert sorted(contents(finished)) == sorted(FILES)
    assert all(contents(finished)[name].startswith(b"\x89PNG") for name in FILES if "png" in name)
    metrics = metrics_of(finished)
    assert metrics["examples"] == {"train": 550, "validation": 50, "test": 200}
    assert metrics["test_is_held_out"] is False
    assert len(metrics["history"]) == 6

    model = recipes.cnn(10)
    model.load_state_dict(tg.load(finished / "model.safetensors"))
    model.eval()
    answers = model(sample[1].images[:200, None].astype(np.float32) / 255).numpy().argmax(axis=1)
    assert metrics["test_accuracy"] == np.mean(answers == sample[1].labels[:200]) > 0.8


def test_mlp_learns_the_offline_sample_and_prints_only_its_result(tmp_path, capsys):
    assert train(tmp_path, "--data", "sample", "--model", "mlp", "--epochs", 2) == 0
    accuracy = metrics_of(tmp_path)["test_accuracy"]
    assert accuracy > 0.88
    assert capsys.readouterr().out == f"test accuracy {accuracy:.2%} on 1,000 images\n"


def test_data_with_no_test_set_has_one_held_out_and_the_seed_matters(sample, tmp_path):
    table = save_csv(tmp_path / "train.csv", sample[0].images[:72], sample[0].labels[:72])
    for seed in "01":
        options = "--data", table, "--model", "two-layer", "--epochs", 1, "--seed", seed
        assert train(tmp_path / seed, *options) == 0
    metrics = metrics_of(tmp_path / "0")
    assert metrics["test_is_held_out"] is True
    assert metrics["examples"] == {"train": 55, "validation": 5, "test": 12}
    assert metrics["test_loss"] != metrics_of(tmp_path / "1")["test_loss"]


@posix_only
@pytest.mark.usefixtures("no_pictures")
def test_a_terminal_shows_a_progress_bar(data, tmp_path, monkeypatch):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with open(screen, "rb", buffering=0) as shown, open(terminal, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        assert train(tmp_path, "--data", data, "--model", "two-layer", "--epochs", 1) == 0
        assert b"0/5 [" in shown.read(4096)


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_resumes_to_the_very_files_of_an_unbroken_one(
    name, status, data, finished, tmp_path, capsys
):
    out = tmp_path / "stopped"
    with running(out, six_epochs(data, "cnn")) as process:
        process.send_signal(getattr(signal, name))
        said = process.stderr.read()
        assert process.wait() == status
    assert "Traceback" not in said
    assert ("train --resume --out" in said) == (name == "SIGINT")
    assert not (out / "model.safetensors").exists()

    (out / ".saving-cut").mkdir()  # as a kill in the middle of a write leaves it
    (out / ".saving-cut" / "checkpoint.safetensors").write_bytes(b"half")
    assert train(out, "--resume") == 0
    assert "Resuming after epoch 1 of 6" in capsys.readouterr().err
    assert contents(out) == contents(finished)


@pytest.mark.parametrize("kept", [[], ["run.json"], ["run.json", "checkpoint.safetensors"]])
def test_a_run_stopped_at_its_very_start_or_end_resumes(kept, data, unbroken, tmp_path):
    for name in (".lock", *kept):
        (tmp_path / name).write_bytes(unbroken.get(name, b""))
    assert train(tmp_path, *six_epochs(data, "two-layer"), "--resume") == 0
    assert contents(tmp_path) == unbroken


@posix_only
def test_a_second_run_cannot_enter_the_folder_of_a_running_one(data, tmp_path, capsys):
    with running(tmp_path, six_epochs(data, "two-layer")) as process:
        assert train(tmp_path, "--resume") == 1
        assert "Another run is training" in capsys.readouterr().err
        assert process.poll() is None


def test_a_run_that_begins_while_the_data_loads_is_not_overwritten(data, finished, monkeypatch):
    out, before, read_split = finished.parent / "out", contents(finished), tg.data.read_split
    monkeypatch.setattr(tg.data, "read_split", lambda at: finished.rename(out) and read_split(at))
    assert train(out, "--data", data, "--model", "mlp", "--resume") == 1
    assert contents(out) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data", "sample", "--model", "cnn"], "already holds a run"),
        (["--resume", "--model", "mlp"], "has --model cnn, not mlp"),
        (["--resume", "--epochs", 7], "has --epochs 6, not 7"),
        (["--resume", "--seed", 0], "has --seed 3, not 0"),
        (["--resume", "--data", "sample"], "are not those that the run"),
    ],
)
def test_a_run_is_neither_overwritten_nor_resumed_differently(options, message, finished, capsys):
    before = contents(finished)
    assert train(finished, *options) == 1
    assert message in capsys.readouterr().err
    assert contents(finished) == before


@pytest.mark.usefixtures("no_pictures")
def test_data_may_move_but_not_change(sample, finished, tmp_path, capsys):
    moved = save_npz(tmp_path / "moved.npz", sample)
    assert train(finished, "--resume", "--data", moved) == 0
    save_npz(moved, sample, first=1)
    assert train(finished, "--resume") == 1
    assert "moved.npz are not those" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("run.json", b"{", b"", "run.json is damaged"),
        ("run.json", b'version": 1', b'version": 2', "has format version 2"),
        ("run.json", b'"cnn"', b'["cnn"]', "its model cannot be ['cnn']"),
        ("run.json", b'"9"', b"9", "its classes cannot be"),
        ("run.json", b'"epochs": 6', b'"epochs": 9', "is not a checkpoint of the run"),
        ("checkpoint.safetensors", b"model.0.bias", b"model.0.bian", "is damaged"),
    ],
)
def test_a_damaged_or_edited_run_is_refused_and_kept(name, old, new, message, finished, capsys):
    (finished / name).write_bytes((finished / name).read_bytes().replace(old, new))
    before = contents(finished)
    assert train(finished, "--resume") == 1
    assert message in capsys.readouterr().err
    assert contents(finished) == before


@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_a_file_of_the_user_s_own_is_kept(resume, data, tmp_path, capsys):
    (tmp_path / "model.safetensors").write_text("mine")
    assert train(tmp_path, "--data", data, "--model", "mlp", *resume) == 1
    assert train(tmp_path / "model.safetensors", "--data", data, "--model", "mlp", *resume) == 1
    assert contents(tmp_path) == {"model.safetensors": b"mine"}
    first, second = capsys.readouterr().err.splitlines()
    assert "already has a model.safetensors" in first
    assert "is a file" in second


@pytest.mark.parametrize(
    ("count", "labels", "message"),
    [(30, None, "no labels"), (30, [7] * 30, "two classes"), (5, range(5), "at least 20 images")],
)
def test_data_that_cannot_train_is_refused_before_a_folder_is_made(
    count, labels, message, sample, tmp_path, capsys
):
    table = save_csv(tmp_path / "train.csv", sample[0].images[:count], labels)
    assert train(tmp_path / "out", "--data", table, "--model", "mlp") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [[], ["--resume"], ["--data", "sample"]])
def test_a_new_run_asks_for_its_data_and_model(options, tmp_path, capsys):
    assert train(tmp_path, *options) == 1
    assert "needs --data and --model" in capsys.readouterr().err


@pytest.mark.parametrize(
    "option",
    ["--epochs=0", "--epochs=1.5", "--seed=-1", f"--seed={2**32}", "--model=gpt", "--data="],
)
def test_a_bad_argument_is_named(option, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        train(tmp_path, option)
    assert f"argument {option.split('=')[0]}:" in capsys.readouterr().err


def test_a_missing_extra_is_named_before_training(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert train(tmp_path, "--data", data, "--model", "mlp") == 1
    assert "[demo]" in capsys.readouterr().err
    assert contents(tmp_path) == {}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_loss_that_is_not_finite_stops_the_run_unsaved(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(recipes.RECIPES, "mlp", replace(recipes.RECIPES["mlp"], rate=math.exp(80)))
    assert train(tmp_path, "--data", data, "--model", "mlp") == 1
    assert "The loss became nan in epoch 1" in capsys.readouterr().err
    assert list(contents(tmp_path)) == ["run.json"]


@posix_only
@pytest.mark.usefixtures("no_pictures")
def test_a_linked_idx_file_takes_the_labels_beside_the_link(sample, tmp_path):
    save_idx(tmp_path / "set", sample[0].images[:72], sample[0].labels[:72])
    link = tmp_path / "set" / "train-images-idx3-ubyte"
    link.symlink_to(link.rename(tmp_path / "stored"))
    assert train(tmp_path / "out", "--data", link, "--model", "two-layer", "--epochs", 1) == 0


def test_a_checkpoint_held_open_stops_no_run_and_loses_no_epoch(data, unbroken, tmp_path, capsys):
    out, replace_file = tmp_path / "held", os.replace

    def as_on_windows(draft, path):
        if path.exists():
            raise PermissionError(13, "Access is denied", str(draft))
        if path.name == ".checkpoint-5.safetensors":
            raise KeyboardInterrupt
        replace_file(draft, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        patch.setattr(paths, "RETRY_PAUSES", ())
        assert train(out, *six_epochs(data, "two-layer")) == 130
        assert f"{out / 'checkpoint.safetensors'} is open elsewhere" in capsys.readouterr().err
        assert train(out, "--resume") == 130
    assert train(out, "--resume") == 0
    assert capsys.readouterr().err.count("Resuming after epoch 4 of 6") == 2
    assert contents(out) == unbroken


@pytest.mark.parametrize(
    ("out", "windows", "ending"),
    [
        ("my run", False, "--out 'my run'"),
        (r"C:\runs\first", True, r"--out C:\runs\first"),
        (r"runs\Ann's (1) & more", True, """--out "runs\\Ann's (1) & more\""""),
        ("1e3", True, '--out "1e3"'),
        ("$run", True, "again, with --resume."),
        ("%run%", True, "again, with --resume."),
    ],
)
def test_the_advice_after_ctrl_c_suits_the_shell(out, windows, ending):
    assert how_to_resume(out, windows).endswith(ending)


@pytest.mark.parametrize("model", ["two-layer", "cnn"])
@pytest.mark.usefixtures("no_pictures")
def test_the_python_of_the_training_step_is_skipped(model, data, tmp_path, monkeypatch):
    steps, jit = [], tg.jit
    monkeypatch.setattr(tg, "jit", lambda step: steps.append(jit(step)) or steps[-1])
    monkeypatch.setitem(recipes.RECIPES, model, replace(recipes.RECIPES[model], batch_size=1))
    assert train(tmp_path, "--data", data, "--model", model, "--epochs", 1) == 0
    assert steps[0].report().startswith("The Python was skipped."), steps[0].report()


@pytest.mark.usefixtures("no_pictures")
def test_training_is_eager_where_jit_cannot_run(data, tmp_path, monkeypatch):
    def jit(step):
        raise MissingExtraError("llvmlite is too old")

    monkeypatch.setattr(tg, "jit", jit)
    assert train(tmp_path, "--data", data, "--model", "two-layer") == 0
    assert metrics_of(tmp_path)["test_accuracy"] > 0.7
