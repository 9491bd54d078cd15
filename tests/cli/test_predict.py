import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tinygrad_edu as tg
from tests.cli.running import COMMAND, predict, save_csv, train


def labels_in(table):
    header, *rows = (line.split(",") for line in table.splitlines())
    assert header == ["ImageId", "Label"]
    assert [int(row[0]) for row in rows] == list(range(1, len(rows) + 1))
    return np.array([int(row[1]) for row in rows])


@pytest.fixture
def table(sample, tmp_path):
    return save_csv(tmp_path / "test.csv", sample[1].images[:200])


def test_files_make_one_table_that_scores_as_the_run_did(finished, table, sample, tmp_path, capsys):
    truth = sample[1].labels[:200]
    labelled = save_csv(tmp_path / "labelled.csv", sample[1].images[:200], truth)
    assert predict(finished, table, labelled) == 0
    printed = capsys.readouterr()
    accuracy = json.loads((finished / "metrics.json").read_text())["test_accuracy"]
    assert (
        np.mean(labels_in(printed.out).reshape(2, 200) == truth, axis=1).tolist() == [accuracy] * 2
    )
    assert printed.err.splitlines() == [
        f"{table}: ImageId 1 to 200",
        f"{labelled}: ImageId 201 to 400, {accuracy:.2%} agree with its labels",
    ]


def test_large_off_centre_photos_get_the_answers_of_their_digits(
    finished, table, sample, tmp_path, capsys
):
    photos = [tmp_path / f"{index}.jpg" for index in range(20)]
    for index, path in enumerate(photos):
        page = Image.new("L", (400, 300), 255)
        digit = Image.fromarray(255 - sample[1].images[index]).resize((168, 168))
        page.paste(digit, (11 * index, 130 - 6 * index))
        page.save(path)
    assert predict(finished, *photos, table) == 0
    labels = labels_in(capsys.readouterr().out)
    assert np.sum(labels[:20] == labels[20:40]) >= 18


def test_classes_keep_the_names_of_their_folders(sample, tmp_path, capsys):
    for digit, name in enumerate(["$ring^$", "stick"]):
        (tmp_path / "shapes" / name).mkdir(parents=True)
        for index, image in enumerate(sample[0].images[sample[0].labels == digit][:15]):
            Image.fromarray(image).save(tmp_path / "shapes" / name / f"{index}.png")
    assert train(tmp_path / "run", "--data", tmp_path / "shapes", "--model", "mlp") == 0
    (tmp_path / "shapes" / "$ring^$").rename(tmp_path / "elsewhere")
    capsys.readouterr()
    assert predict(tmp_path / "run", tmp_path / "shapes") == 0
    printed = capsys.readouterr()
    assert labels_in(printed.out).tolist() == [1] * 15
    assert "labels: 0 = $ring^$, 1 = stick" in printed.err
    assert "100.00% agree" in printed.err


@pytest.mark.parametrize("content", [None, b"", b"<html>404</html>", b"\xff\xd8\xff\xe0 cut off"])
def test_one_bad_file_is_named_and_no_table_is_printed(content, finished, table, tmp_path, capsys):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    assert predict(finished, table, tmp_path / "bad.jpg") == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "bad.jpg" in printed.err.splitlines()[-1]


def test_a_folder_with_no_trained_model_says_what_it_lacks(finished, table, tmp_path, capsys):
    def complaint(folder):
        assert predict(folder, table) == 1
        return capsys.readouterr().err

    assert "does not exist" in complaint(tmp_path / "typo")
    assert "has no run.json" in complaint(tmp_path)
    assert "is a file" in complaint(finished / "model.safetensors")
    tg.save({"w": [1.0]}, finished / "model.safetensors")
    assert "is not this run's cnn" in complaint(finished)
    (finished / "model.safetensors").unlink()
    assert "has not finished" in complaint(finished)


def test_a_name_that_starts_with_a_tilde_is_a_file(finished, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert predict(finished, table.rename("~$test.csv")) == 0


@pytest.mark.parametrize(("closed", "status", "rows"), [("stdout", 1, 0), ("stderr", 0, 201)])
def test_a_closed_stream_spoils_no_table(closed, status, rows, finished, table, capsys):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, closed, None)
        assert predict(finished, table) == status
    assert len(capsys.readouterr().out.splitlines()) == rows


@pytest.mark.skipif(os.name != "posix", reason="Windows has no EPIPE")
@pytest.mark.parametrize("closed", ["stdout", "stderr"])
def test_a_closed_pipe_ends_the_command_quietly(closed, finished, table):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writer}
    result = subprocess.run([*COMMAND, "predict", finished, table], text=True, **streams)
    os.close(writer)
    assert result.returncode == 141
    assert "Error" not in (result.stderr or result.stdout or "")
