import numpy as np
import pytest
from builders import picture
from hypothesis import given
from hypothesis import strategies as st

import secondread
from secondread.cohort.phantoms import chest
from secondread.deep.pictures import augmented, batches
from secondread.deep.runtime import check_picture
from secondread.deep.settings import BACKBONES, Network

torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")

from torchvision.transforms.v2 import functional as transforms  # noqa: E402

from secondread.deep.backbone import Backbone, load_backbone  # noqa: E402
from secondread.deep.export import export  # noqa: E402
from secondread.deep.head import Net  # noqa: E402


def test_frozen_features_are_timms(tmp_path, pretrained):
    film = np.ascontiguousarray(chest(0, "Focal")[:224, :224])
    ours = secondread.extract(picture(tmp_path / "film.png", film), "embedding", tmp_path / "out.csv", quiet=True)
    model = timm.create_model(BACKBONES["mobilenet"], pretrained=True).eval()
    colours = transforms.normalize(
        torch.tensor(film).expand(3, -1, -1) / 255, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    )
    expected = model.forward_features(colours[None]).mean((2, 3))[0].detach().numpy()
    assert ours.iloc[0, 1:].to_numpy(float) == pytest.approx(expected, abs=1e-3)
    assert ours.columns[-1] == "embedding_959"


@pytest.mark.parametrize(
    ("name", "channels", "cells"),
    [("vgg19", 512, 2), ("densenet", 1024, 2), ("efficientnet", 1280, 2), ("test_vit", 64, 4)],
)
def test_each_architecture_is_trainable_and_exports(name, channels, cells):
    """With random weights, which is all that these tests have of VGG19."""
    network = Network(backbone=name, size=64, margin=8, epochs=1)
    options = {"img_size": 64} if "vit" in name else {}
    with torch.device("meta" if name == "vgg19" else "cpu"):  # its unused top has 120 million weights
        model = timm.create_model(network.backbone, num_classes=0, **options)
    if name == "vgg19":
        model.features.to_empty(device="cpu").apply(lambda one: getattr(one, "reset_parameters", int)())
    net = Net(Backbone(model, 64), 128, 3)
    net(torch.randint(255, (2, 64, 64), dtype=torch.uint8)).sum().backward()
    assert net.backbone.channels == channels
    assert all(weights.grad is not None for weights in net.parameters())
    assert export(net, network).cells(check_picture(72)).shape == (3, cells, cells)


def test_the_evidence_is_grad_cams():
    torch.manual_seed(0)
    net = Net(Backbone(timm.create_model("test_resnet", num_classes=0), 96), 16, 2).eval()
    net.embed.weight.data *= 10 / net.backbone(pictures := torch.from_numpy(check_picture(96))[None]).mean().item()
    maps = net.backbone(pictures).detach().requires_grad_()
    scores = net.classify(torch.nn.functional.hardswish(net.embed(maps.mean((2, 3)))))[0]
    (gradient,) = torch.autograd.grad(scores[1] - scores.mean(), maps)
    expected = (gradient.sum((2, 3), keepdim=True) * maps).sum(1)
    torch.testing.assert_close(net.describe(pictures, "scores")[1][:, 1], expected, atol=1e-4, rtol=1e-3)


@given(st.integers(0, 999))
def test_augmentation_is_torchvisions(seed):
    film, network = check_picture(48), Network(size=40, margin=8, epochs=1)
    rng = np.random.default_rng(seed)
    expected = transforms.crop(torch.tensor(film)[None] / 255, *rng.integers(9, size=2), 40, 40)
    for flip in (transforms.hflip, transforms.vflip):
        expected = flip(expected) if rng.random() < 0.5 else expected
    brightness, contrast = rng.uniform(0.8, 1.2, 2)
    expected = 255 * transforms.adjust_contrast(transforms.adjust_brightness(expected, brightness), contrast)
    assert augmented(film, network, np.random.default_rng(seed)) == pytest.approx(expected[0].numpy(), abs=1.5)


def test_a_zoomed_crop_spans_the_stated_share():
    ramp, rng = np.tile(np.arange(256, dtype=np.uint8), (256, 1)), np.random.default_rng(0)
    spans = [np.ptp(augmented(ramp, Network(epochs=1, zoom=0.35, jitter=0), rng)) / 255 for _ in range(300)]
    assert 0.65 * np.exp(-0.15) - 0.01 < min(spans) < 0.62 and max(spans) == 1


@given(st.integers(2, 70), st.integers(2, 32))
def test_an_epoch_has_every_picture_in_full_batches(count, size):
    epoch = np.array(list(batches(np.arange(count), size, np.random.default_rng(0))))
    assert set(epoch.ravel()) == set(range(count))
    assert epoch.shape == (-(-count // size), min(size, count))


def test_local_weights_are_used_whole_or_refused(tmp_path, tiny_weights):
    state = torch.load(tiny_weights)
    wrapped = {f"model.{key}": value for key, value in state.items()}
    for form in (state, {"state_dict": wrapped, "epoch": 3}, {"model_state_dict": state}):
        torch.save(form, tmp_path / "form.pth")
        loaded = load_backbone(Network(backbone="test_efficientnet", weights=str(tmp_path / "form.pth"), size=64))
        assert all(torch.equal(value, state[key]) for key, value in loaded.model.state_dict().items())
    torch.save({key: value for key, value in state.items() if "running_var" not in key}, tmp_path / "part.pth")
    (tmp_path / "text.pth").write_text("no weights")
    faults = [("test_efficientnet", tmp_path / name) for name in ("part.pth", "text.pth", "absent.pth")]
    for name, file in [*faults, ("test_resnet", tiny_weights)]:
        with pytest.raises(secondread.InputError, match=r"^[^\n]*weights[^\n]*$"):
            load_backbone(Network(backbone=name, weights=str(file), size=64))


def test_what_is_missing_gets_one_line(monkeypatch, tmp_path, phantoms):
    with pytest.raises(secondread.InputError, match="no backbone 'mobilnet'"):
        secondread.run(phantoms, tmp_path, "aquila", backbone="mobilnet", quiet=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(secondread.InputError, match=r"^[^\n]*cannot be downloaded[^\n]*--weights.$"):
        secondread.run(phantoms, tmp_path, "aquila", backbone="test_convnext", quiet=True)
    monkeypatch.setattr("secondread.deep.settings.find_spec", lambda name: None)
    with pytest.raises(secondread.InputError, match=r'^[^\n]*pip install "secondread\[deep\]"$'):
        secondread.run(phantoms, tmp_path, "aquila", quiet=True)


def test_the_best_epoch_and_run():
    """On 100 pictures, an accuracy of 0.8 has a standard error of 0.04."""
    history = [[0.7, 1], [0.8, 2], [0.8, 3], [0.77, 3], [0.75, 3], [0.6, 1], [0.79, 1]]
    assert [Network(epochs=5, tolerance=errors).best_epoch(history, 100) for errors in (0, 1, 2)] == [1, 3, 4]
