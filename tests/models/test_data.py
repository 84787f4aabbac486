"""A classifier's rows: the files and objects that give them, their splits, and what is refused."""

import gzip
import io
import struct
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from classifying import blobs, classifier, pytorch
from support import fast, theta
from swaynet.scenarios.building.model import build

IMAGES = np.random.default_rng(0).integers(256, size=(60, 3, 2), dtype=np.uint8)
LABELS = (np.arange(60) % 3).astype(np.uint8)
FLOWERS = pl.DataFrame(
    {
        "length": 1000 + 100 * LABELS.astype(float) + np.arange(60) % 7,
        "colour": np.array(["red", "blue"])[np.arange(60) // 30],
        "species": np.array(["iris", "rose", "lily"])[LABELS],
    }
)


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def npz(**arrays):
    np.savez_compressed(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def from_files(files, **keys):
    for key, data in files.items():
        Path(key).write_bytes(data)
    keys = {key: key for key in files} | {"scale": 0.01} | keys
    return classifier({"steps": 3} | {f"population.{key}": value for key, value in keys.items()})


def from_python(data, **changes):
    return classifier({"steps": 3, "population.scale": 0.01, "population.data": data} | changes)


def counts(run):
    return np.array(run.agents["class_rows"].to_list())


@pytest.mark.parametrize(
    "files",
    [
        {"file": idx(IMAGES), "labels": idx(LABELS)},
        {"file": gzip.compress(idx(IMAGES.astype(">f4"), 0x0D)), "labels": idx(LABELS.astype(">i4"), 0x0C)},
        {"file": npy(np.asfortranarray(IMAGES)), "labels": npy(LABELS[:, None].astype(float))},
        {"file": npy(IMAGES.astype(">i2")), "labels": npy(np.array(["a", "b", "c"])[LABELS])},
        {"file": npz(X=IMAGES, y=LABELS + 5)},
        {"file": npz(pixels=IMAGES), "labels": npz(digits=LABELS)},
    ],
    ids=["idx", "packed-idx", "by-columns", "texts", "npz", "two-npz"],
)
def test_every_format_gives_the_same_run(files):
    assert sw.run(from_files(files)).summary.theta == sw.run(from_python((IMAGES, LABELS))).summary.theta


def test_a_test_set_may_be_a_file_or_lie_in_the_npz_and_paths_follow_the_scenario():
    given = sw.run(
        from_python((IMAGES[:45], LABELS[:45]), **{"population.test_data": (IMAGES[45:], LABELS[45:])})
    )
    keras = npz(x_train=IMAGES[:45], y_train=LABELS[:45], x_test=IMAGES[45:], y_test=LABELS[45:])
    assert sw.run(from_files({"file": keras})).metrics.equals(given.metrics) and counts(given).sum() == 45
    parts = {"file": IMAGES[:45], "labels": LABELS[:45], "test_file": IMAGES[45:], "test_labels": LABELS[45:]}
    Path("study").mkdir()
    for key, array in parts.items():
        Path("study", key).write_bytes(idx(array))
    text = from_files(dict.fromkeys(parts, b"")).to_toml().replace(f"{Path.cwd()}/", "")
    Path("study/own.toml").write_text(text)
    assert sw.run("study/own.toml").metrics.equals(given.metrics)


def test_a_dataset_gives_what_its_arrays_do():
    torch = pytorch()
    dataset = torch.utils.data.TensorDataset(torch.tensor(IMAGES), torch.tensor(LABELS))
    assert sw.run(from_python(dataset)).summary.theta == sw.run(from_python((IMAGES, LABELS))).summary.theta
    shards = [torch.utils.data.Subset(dataset, range(label, 60, 3)) for label in (2, 0, 1)]
    run = sw.run(from_python(shards, **{"agents.count": None}))
    assert counts(run).tolist() == [[0, 0, 15], [15, 0, 0], [0, 15, 0]]


def test_a_table_and_its_test_file_share_their_categories_and_the_model_takes_a_frame():
    FLOWERS[:45].write_csv("train.csv")
    FLOWERS[45:].write_csv("test.csv")  # it has no red flower
    keys = {"file": "train.csv", "test_file": "test.csv", "standardize": True, "hidden": [30]}
    sw.run(classifier({"steps": 200} | {f"population.{key}": value for key, value in keys.items()}), "run")
    run = sw.open_run("run")
    assert run.summary.test_accuracy == 1 and run.model().classes == ["iris", "lily", "rose"]
    assert run.model("2").predict(FLOWERS.select("colour", "length")).tolist() == FLOWERS["species"].to_list()
    assert run.model().probabilities([[1000, 0, 1]]).sum() == pytest.approx(1)
    with pytest.raises(sw.InputError, match="no column 'colour'"):
        run.model().predict(FLOWERS.drop("colour"))


def test_each_class_gives_its_share_of_the_test_rows():
    labels = np.repeat([0, 1, 2], [200, 32, 8])
    assert counts(sw.run(from_python((blobs()[0], labels)))).sum(axis=0).tolist() == [150, 24, 6]


@pytest.mark.parametrize(("agents", "each"), [(5, 2), (10, 1), (7, 3), (2, 10)])
def test_each_agent_gets_so_many_classes(agents, each):
    changes = {"agents.count": agents, "population.partition": {"classes": each}}
    held = counts(sw.run(from_python(blobs(400, classes=10), **changes)))
    assert set((held > 0).sum(axis=1)) == {each} and set(held.sum(axis=0)) == {30}
    assert np.ptp((held > 0).sum(axis=0)) <= 1


def test_a_small_dirichlet_weight_makes_agents_unlike_and_split_seed_keeps_the_split():
    def held(alpha, **changes):
        return counts(
            sw.run(
                from_python(blobs(2000, classes=5), **{"population.partition.dirichlet": alpha}, **changes)
            )
        )

    assert (held(0.05).max(axis=0) / 300).mean() > 0.75 > 0.35 > (held(100).max(axis=0) / 300).mean()
    kept = [held(0.5, seed=seed, **{"population.split_seed": 7}).tolist() for seed in (0, 1)]
    assert kept[0] == kept[1] == held(0.5, seed=7).tolist() != held(0.5).tolist()


@pytest.mark.parametrize("weighting", ["agents", "rows"])
def test_two_classes_equal_logistic(weighting):
    shared = {
        "data": blobs(classes=2),
        "test_fraction": 0,
        "sensitivity": [0.1, 0.4, 0, 0.2],
        "standardize": True,
    }
    shared |= {
        "partition": {"dirichlet": 0.5},
        "weighting": weighting,
        "response": "lower",
        "strategic": [0, 3],
    }
    softmax = {"kind": "classifier", "ridge": 0.02, "precision": 64}
    logistic = {"kind": "logistic", "ridge": 0.01, "intercept": True}
    one = sw.run(classifier({"population": shared | softmax, "agents.initial": 0, "network.loss": 0.2}))
    other = sw.run(
        classifier({"population": shared | logistic, "agents.step_size": 0.2, "network.loss": 0.2})
    )
    weights, biases = np.split(theta(one), [10], axis=1)
    assert np.hstack([weights[:, 5:] - weights[:, :5], np.diff(biases)]) == pytest.approx(
        theta(other), abs=1e-9
    )
    for name in ("train_loss", "train_accuracy"):
        assert one.summary[name] == pytest.approx(other.summary[name], abs=1e-9)


def test_weighting_by_rows_seeks_the_point_of_the_pooled_rows():
    population = {"kind": "logistic", "data": blobs(classes=2), "ridge": 0.1, "partition": {"dirichlet": 0.3}}
    by_agents, by_rows, pooled = (
        fast(
            classifier(
                {"population": population | keys, "steps": 3000, "agents.step_size": {"a0": 10, "a1": 50}}
            )
        ).summary
        for keys in ({}, {"weighting": "rows"}, {"partition": "pooled"})
    )
    assert by_rows.stable_point == pytest.approx(pooled.stable_point) != by_agents.stable_point
    assert by_rows.theta_mean == pytest.approx(pooled.stable_point, abs=0.01)


GOOD = {"file": idx(IMAGES), "labels": idx(LABELS)}


@pytest.mark.parametrize(
    ("files", "keys", "message"),
    [
        ({"labels": idx(LABELS[:50])}, {}, "labels has 50 labels, but file has 60 rows"),
        (
            {"file": idx(IMAGES)[:-7]},
            {},
            "60 × 3 × 2 numbers in 360 bytes, but 353 follow. The file is cut off",
        ),
        ({"file": idx(IMAGES)[:9]}, {}, "cut off inside its header"),
        ({"file": gzip.compress(idx(IMAGES))[:-30]}, {}, "cannot be unpacked"),
        ({"file": struct.pack(">HBB2I", 0, 8, 2, 2**31, 2**31)}, {}, "cut off"),
        ({"file": idx(LABELS), "labels": idx(IMAGES)}, {}, "the labels have the shape (60, 3, 2)"),
        ({"file": npy(np.array([{}] * 60))}, {}, "a pickle is never loaded"),
        ({"file": npy(np.where(IMAGES > 3, 1, np.nan))}, {}, "not finite"),
        ({"file": npz(x=IMAGES, y=LABELS)}, {}, "has labels of its own"),
        ({"file": npz(x=IMAGES, y=LABELS)[:-40]}, {}, ".npz file is damaged"),
        ({"file": npz(a=IMAGES, b=LABELS)}, {"labels": None}, "it holds a, b"),
        ({"labels": npy(LABELS / 2)}, {}, "the label 0.5 is no class"),
        ({"labels": npy(np.arange(60))}, {}, "have the 60 labels"),
        ({"labels": npy(np.zeros(60))}, {}, "have the one label 0"),
        ({"labels": b"0\n1\n2\n"}, {}, "no IDX, .npy or .npz file"),
        ({"file": FLOWERS.write_csv().encode()}, {}, "population.labels: file is no IDX"),
        ({"test_file": idx(IMAGES[:, :2]), "test_labels": idx(LABELS)}, {}, "rows have the shape (2, 2)"),
        ({"test_file": idx(IMAGES)}, {}, "population.test_labels: test_file holds only features"),
        ({}, {"labels": None}, "population.labels: file holds only features"),
        ({}, {"file": "/usr/share/datasets/fashion-mnist/missing"}, "apt install dataset-fashion-mnist"),
        ({}, {"hidden": [10**5, 10**5]}, "population.hidden: 10,001,100,003 numbers in a decision"),
        ({}, {"hidden": [9000, 9000]}, "bytes of state is above the limit of 4,294,967,296"),
        ({}, {"partition": {"classes": 4}}, "Give from 1 to 3"),
        ({}, {"favoured": 7}, "no class 7"),
        ({}, {"strategic": [6]}, "indices 0 to 5"),
        ({}, {"features": [0]}, "it is for tables"),
    ],
)
def test_bad_input_gets_one_message(command, files, keys, message):
    Path("own.toml").write_text(from_files(GOOD | files, **keys).to_toml())
    result = command("run", "own.toml")
    assert result.status == 2 and message in result.err and len(result.err.splitlines()) == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((IMAGES, LABELS[:7]), "60 rows of features have 7 labels"),
        ([(IMAGES, LABELS)] * 3, "rows for 3 agents, but there are 4"),
        ([(IMAGES, LABELS), (IMAGES[:, 0], LABELS)], "Give one shape"),
        (([[1, 2], [3]], [0, 1]), "Give .features, labels."),
    ],
)
def test_bad_data_from_python_are_refused(data, message):
    with pytest.raises(sw.InputError, match=message):
        sw.run(from_python(data))


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (
            lambda nn: [nn.Flatten(), nn.Linear(6, 2)],
            r"returns the shape \(3, 2\). Return one tensor of shape \(3, 3\)",
        ),
        (lambda nn: [nn.Linear(6, 3)], r"fails on a batch of shape \(3, 3, 2\)"),
        (lambda nn: [nn.LSTM(2, 3)], "returns a tuple"),
        (lambda nn: [nn.Flatten(), nn.Linear(6, 3), nn.Softmax(1)], "leave out the softmax"),
        (lambda nn: [nn.Flatten(), nn.LazyLinear(3)], "lazy layer of 1.weight"),
        (lambda nn: [nn.Flatten()], "no parameter to train"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(layers, message):
    nn = pytorch().nn
    with pytest.raises(sw.InputError, match=message):
        sw.run(from_python((IMAGES, LABELS), **{"population.module": nn.Sequential(*layers(nn))}))


def test_without_pytorch_layers_run_and_a_module_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert sw.run(classifier()).summary.status == "finished"
    with pytest.raises(sw.InputError, match=r"pip install 'swaynet\[torch\]'"):
        sw.run(classifier({"population.module": "torch.nn.Linear()"}))


def test_inspect_shows_arrays_and_takes_a_table_of_many_classes_for_a_classifiers(command):
    Path("images").write_bytes(idx(IMAGES))
    assert command("inspect", "images", "--json").json["rows"] == [
        ["images", "60 × 3 × 2", "uint8", IMAGES.min(), IMAGES.max()]
    ]
    FLOWERS.write_csv("flowers.csv")
    shown = command("inspect", "flowers.csv", "--as", "table", "--json").json
    assert (shown["keys"]["kind"], shown["counts"]["classes"], shown["warnings"]) == ("classifier", 3, [])


def test_unscaled_pixels_get_a_warning():
    assert (
        "population.scale"
        in sw.run(from_python((IMAGES, LABELS), **{"population.scale": 1})).summary.warnings[0]
    )


@pytest.mark.parametrize("data", [idx(IMAGES), npy(IMAGES), npz(x=IMAGES)], ids=["idx", "npy", "npz"])
def test_a_damaged_file_is_refused_or_read_and_nothing_else(data):
    rng, refused = np.random.default_rng(0), 0
    for trial in range(60):
        damaged = bytearray(data[: rng.integers(len(data))] if trial % 4 == 0 else data)
        if trial % 4:
            damaged[rng.integers(16 if trial % 2 else 128)] = rng.integers(256)
        try:
            build(from_files(GOOD | {"file": bytes(damaged)}))
        except sw.InputError:
            refused += 1
    assert refused >= 30
