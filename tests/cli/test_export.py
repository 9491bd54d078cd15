"""`tinygrad-edu export` writes a file that scores raw pixels as `predict` does."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.cli.running import contents, train
from tests.export.running import File
from tests.test_saved_files import SAVED, bars
from tinygrad_edu.cli import main
from tinygrad_edu.cli.folder import RunFolder
from tinygrad_edu.cli.recipes import RECIPES, scores_of


def export(*paths):
    return main(["export", *map(str, paths)])


@pytest.mark.parametrize("model", RECIPES)
@pytest.mark.usefixtures("no_pictures")
def test_onnxruntime_gives_the_scores_of_each_network(model, data, sample, tmp_path):
    assert train(tmp_path, "--data", data, "--model", model, "--epochs", 1) == 0
    assert export(tmp_path, tmp_path / "digits.onnx") == 0
    file, folder = File(tmp_path / "digits.onnx"), RunFolder(tmp_path)
    assert (file.inputs, file.outputs) == ({"images": ["batch", 28, 28]}, {"scores": ["batch", 10]})
    network = folder.load_model(folder.read_settings())
    assert network.state_dict().keys() <= {x.name for x in file.proto.graph.initializer}
    for images in sample[1].images[:1], sample[1].images[:50]:
        ours = scores_of(network, images)
        np.testing.assert_allclose(file(images)[0], ours, rtol=0, atol=1e-5)


def test_a_run_of_format_1_exports_over_an_earlier_export(tmp_path):
    for _ in range(2):
        assert export(SAVED / "run", tmp_path / "bars.onnx") == 0
    images, labels = bars(10)
    assert File(tmp_path / "bars.onnx")(images)[0].argmax(axis=1).tolist() == labels.tolist()


def test_it_replaces_no_other_file_and_names_what_is_missing(finished, capsys):
    before = contents(finished)
    assert export(finished, finished / "model.safetensors") == 1
    assert export(finished, finished) == 1
    assert export(finished / "absent", finished / "digits.onnx") == 1
    assert contents(finished) == before
    kept, folder, absent = capsys.readouterr().err.splitlines()[-3:]
    assert "was not written by this command" in kept
    assert "it is not a file" in folder
    assert "absent does not exist" in absent


def test_it_replaces_no_model_of_the_users_and_takes_no_folder_for_a_file(tmp_path, capsys):
    def classifier(images):
        return images / 255

    tg.export_onnx(classifier, np.ones((1, 2)), path=tmp_path / "mine.onnx")
    before = contents(tmp_path)
    assert export(SAVED / "run", tmp_path / "mine.onnx") == 1
    with pytest.raises(SystemExit):
        export(SAVED / "run", f"{tmp_path}/new/")
    assert "names a folder" in capsys.readouterr().err
    assert contents(tmp_path) == before
