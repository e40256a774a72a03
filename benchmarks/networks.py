"""MobileNetV3 against plain timm. Each side runs in a process of its own.

Fine-tuning is on the device that PyTorch has, from generated PNG files, augmentation included. The peer decodes
them in a torchvision loader; our rate is given with and without the one decoding of each file.
"""

import json
import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from timing import SECONDREAD, head, main, measure, ratio, row, size

NAME, BATCH = "mobilenetv3_large_100.ra_in1k", 32


def write_pictures(folder, count, classes=2):
    """Mottled squares of 299 pixels, the size of the paper's largest set."""
    rng = np.random.default_rng(0)
    for number in range(count):
        path = Path(folder) / str(number % classes) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        cells = rng.integers(0, 200 + 15 * (number % classes), (20, 20), np.uint8)
        cv2.imwrite(str(path), cv2.resize(cells, (299, 299), interpolation=cv2.INTER_CUBIC))


def rate(function, count, repeats=3):
    """Images a second: the best pass after the first."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return count / min(seconds[1:])


def inputs():
    return np.random.default_rng(0).integers(256, size=(4 * BATCH, 224, 224), dtype=np.uint8)


def peer_inference(folder):
    import timm
    import torch

    model, pictures = timm.create_model(NAME, pretrained=True).eval(), torch.from_numpy(inputs())
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    colours = (pictures[:, None] / 255 - mean) / deviation

    @torch.inference_mode()
    def embed():
        return torch.cat([model.forward_features(batch).mean((2, 3)) for batch in colours.split(BATCH)])

    return [rate(embed, len(pictures)), embed()[0].tolist()]


def our_inference(folder):
    from secondread.deep.settings import Network
    from secondread.features.embedding import frozen
    from secondread.parallel import each, worker_count

    embedder, pictures = frozen(Network()), inputs()
    jobs = worker_count(int(os.environ.get("OMP_NUM_THREADS", -1)))
    return [rate(lambda: list(each(embedder, pictures, jobs)), len(pictures)), embedder(pictures[0]).tolist()]


def peer_training(folder):
    import timm
    import torch
    from torchvision import datasets, transforms

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = timm.create_model(NAME, pretrained=True, num_classes=2).to(device)
    steps = [
        transforms.RandomResizedCrop(224, scale=(0.42, 1)),
        transforms.RandomHorizontalFlip(),
        transforms.RandomVerticalFlip(),
        transforms.ColorJitter(0.3, 0.3),
        transforms.ToTensor(),
        transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
    ]
    images, workers = datasets.ImageFolder(folder, transforms.Compose(steps)), max(0, os.cpu_count() - 2)
    loader = torch.utils.data.DataLoader(images, BATCH, True, num_workers=workers, persistent_workers=workers > 0)
    optimizer = torch.optim.RMSprop(model.parameters(), 1e-4)

    def epoch():
        for pictures, labels in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(pictures.to(device)), labels.to(device))
            loss.backward()
            optimizer.step()
        loss.item()

    return rate(epoch, len(images), 2)


def our_training(folder):
    from secondread import load_recipe
    from secondread.deep.pictures import Pictures
    from secondread.deep.stepping import choose_device, prepared
    from secondread.deep.training import Lesson, Trainer
    from secondread.features.embedding import bag_of
    from secondread.imaging.files import read_image

    recipe, files, start = load_recipe("aquila"), sorted(Path(folder).glob("*/*")), time.perf_counter()
    pictures, device = Pictures(recipe.network.side, [""]), choose_device("auto")
    for case, file in enumerate(files):
        pictures.add(case, [bag_of(recipe.image.grey(read_image(file)), recipe.network)])
    decoding, places = (time.perf_counter() - start) / len(files), np.arange(len(files))
    lesson = Lesson(pictures, np.array([int(file.parent.name) for file in files]), places, places[:2], np.ones(2), [0])
    with prepared(device):
        trainer = Trainer(lesson, recipe.network, device, 0)
        steady = rate(lambda: (trainer.epoch(0, abs), trainer.validate()), len(files), 2)
    return [steady, 1 / (1 / steady + decoding)]


def apart(job, folder, **environment):
    return json.loads(measure([sys.executable, __file__, job.__name__, folder], **environment)[2])


def speed(folder):
    import torch

    head("Images a second", "Eager timm", "Ours", "Ratio")
    for title, threads in (("one thread", {"OMP_NUM_THREADS": 1}), ("all cores", {})):
        (peer, expected), (ours, found) = (apart(job, folder, **threads) for job in (peer_inference, our_inference))
        assert np.allclose(found, expected, atol=1e-3)
        row(f"Inference, {title}", f"{peer:.0f}", f"{ours:.0f}", ratio(ours, peer))
    write_pictures(folder, BATCH * (200 if torch.cuda.is_available() else 6))
    peer, (ours, first) = apart(peer_training, folder), apart(our_training, folder)
    row("Fine-tuning, all cores", f"{peer:.0f}", f"{ours:.0f}; {first:.0f} with decoding", ratio(ours, peer))


def memory(folder):
    """One epoch of the paper's largest set, split as it is there, from files to report."""
    write_pictures(f"{folder}/cohort", 21_165, classes=4)
    files = sorted(Path(folder).glob("cohort/*/*"), key=lambda file: int(file.stem))
    rows = [f"{file},{file.parent.name},{'test' if n < 4233 else 'train'}" for n, file in enumerate(files)]
    Path(sheet := f"{folder}/index.csv").write_text("\n".join(["image,label,split", *rows]))
    text = measure([*SECONDREAD, "recipe", "aquila"])[2]
    Path(recipe := f"{folder}/once.toml").write_text(text.replace("\nepochs = ", "\nepochs = 1 # ", 1))
    command = [*SECONDREAD, "run", sheet, "--recipe", recipe, "--out", f"{folder}/study"]
    seconds, megabytes, *_ = measure(command, SECONDREAD_CACHE=f"{folder}/cache")
    print(f"One epoch on 21,165 generated images takes {seconds / 60:.0f} minutes and {size(megabytes)}.")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
    else:
        main(speed, memory)
