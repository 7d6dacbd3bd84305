"""Every preset in plain PyTorch, written from the papers and sharing nothing with the C engine.

Each network reads images of [batch, network.colours, side, side], every colour being the field.

    network = build(design("idarn34", classes=10))
    save(network, "model.safetensors")       # bearingd loads this as it is
    network = load("model.safetensors")      # and this reads any model that bearingd wrote
"""
import json
import math
from collections import OrderedDict

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

USUAL = dict(side=224, norm="batch", groups=8, attention="none", width=64, stem_kernel=7,
             stem_stride=2, stem_pool=True, hidden=0)
PRESETS = {
    "compact": dict(side=400, norm="group", attention="both", blocks=[1, 1, 0, 0],
                    stem_kernel=64, stem_stride=32),
    "idarn34": dict(norm="group", attention="both", blocks=[3, 4, 6, 3], hidden=1000),
    "resnet18": dict(blocks=[2, 2, 2, 2]),
    "densenet121": dict(blocks=[6, 12, 24, 16]),
    "cnn": dict(width=16, blocks=[1, 1, 1, 1]),
}


def design(preset, classes=10, **changes):
    """A preset's choices, under the names that a model file gives them."""
    return {"preset": preset, "classes": classes, **USUAL, **PRESETS[preset], **changes}


def norm(choices, channels):
    if choices["norm"] == "batch":
        return nn.BatchNorm2d(channels)
    return nn.GroupNorm(choices["groups"], channels)


def convolution(inputs, outputs, kernel, stride=1):
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


def stem(choices, colours):
    kernel, stride = choices["stem_kernel"], choices["stem_stride"]
    padding = math.ceil((kernel - stride) / 2)
    return (nn.Conv2d(colours, choices["width"], kernel, stride, padding, bias=False),
            norm(choices, choices["width"]),
            nn.MaxPool2d(3, 2, 1) if choices["stem_pool"] else nn.Identity())


def stages(choices):
    return [blocks for blocks in choices["blocks"] if blocks]


class Eca(nn.Module):
    def __init__(self, channels):
        super().__init__()
        kernel = int(math.log2(channels) / 2 + 0.5)
        kernel += 1 - kernel % 2
        self.conv = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x):
        gate = self.conv(x.mean((2, 3)).unsqueeze(1)).squeeze(1).sigmoid()
        return x * gate[:, :, None, None]


class SimAm(nn.Module):
    def forward(self, x):
        distance = (x - x.mean((2, 3), keepdim=True)).square()
        variance = distance.sum((2, 3), keepdim=True) / (x.shape[2] * x.shape[3] - 1)
        return x * (distance / (4 * (variance + 1e-4)) + 0.5).sigmoid()


class Block(nn.Module):
    def __init__(self, choices, inputs, outputs, attention):
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1 = convolution(inputs, outputs, 3, stride)
        self.bn1 = norm(choices, outputs)
        self.conv2 = convolution(outputs, outputs, 3)
        self.bn2 = norm(choices, outputs)
        self.eca = Eca(outputs) if attention == "channel" else nn.Identity()
        self.simam = SimAm() if attention == "spatial" else nn.Identity()
        self.downsample = nn.Identity() if stride == 1 else nn.Sequential(
            convolution(inputs, outputs, 1, stride), norm(choices, outputs))

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return (self.simam(self.eca(y)) + self.downsample(x)).relu_()


class Network(nn.Module):
    """A body, an average over its map, and a head of one or two linear layers."""

    def __init__(self, choices):
        super().__init__()
        self.choices = choices
        self.colours = 1 if choices["preset"] in ("compact", "cnn") else 3

    def add_head(self, name, channels):
        hidden, classes = self.choices["hidden"], self.choices["classes"]
        self.first_linear = name
        self.add_module(name, nn.Linear(channels, hidden or classes))
        self.head = nn.Linear(hidden, classes) if hidden else None

    def forward(self, images):
        outputs = getattr(self, self.first_linear)(self.body(images).mean((2, 3)))
        return outputs if self.head is None else self.head(outputs.relu())


class Staged(Network):
    """The residual networks and the small CNN: a stem, then stages that double the width."""

    def __init__(self, choices):
        super().__init__(choices)
        self.conv1, self.bn1, self.maxpool = stem(choices, self.colours)
        self.plain = choices["preset"] == "cnn"
        self.depth = len(stages(choices))
        channels = choices["width"]
        for stage, blocks in enumerate(stages(choices)):
            outputs = choices["width"] * 2 ** stage
            layer = nn.Sequential()
            for _ in range(blocks):
                layer.append(self.block(channels, outputs, stage))
                channels = outputs
            self.add_module(f"layer{stage + 1}", layer)
        self.add_head("fc", channels)

    def block(self, inputs, outputs, stage):
        if self.plain:
            return nn.Sequential(OrderedDict(conv=convolution(inputs, outputs, 3),
                                             bn=norm(self.choices, outputs), relu=nn.ReLU(True)))
        attention = self.choices["attention"]
        if attention == "both":
            attention = "spatial" if stage == self.depth - 1 else "channel"
        return Block(self.choices, inputs, outputs, attention)

    def body(self, images):
        x = self.maxpool(self.bn1(self.conv1(images)).relu_())
        for stage in range(self.depth):
            if stage and self.plain:
                x = nn.functional.max_pool2d(x, 3, 2, 1)
            x = getattr(self, f"layer{stage + 1}")(x)
        return x


class DenseLayer(nn.Module):
    def __init__(self, choices, inputs, growth):
        super().__init__()
        self.norm1 = norm(choices, inputs)
        self.conv1 = convolution(inputs, 4 * growth, 1)
        self.norm2 = norm(choices, 4 * growth)
        self.conv2 = convolution(4 * growth, growth, 3)

    def forward(self, x):
        grown = self.conv2(self.norm2(self.conv1(self.norm1(x).relu_())).relu_())
        return torch.cat([x, grown], 1)


class Dense(Network):
    def __init__(self, choices):
        super().__init__(choices)
        conv0, norm0, pool0 = stem(choices, self.colours)
        parts = OrderedDict(conv0=conv0, norm0=norm0, relu0=nn.ReLU(True), pool0=pool0)
        channels, growth = choices["width"], choices["width"] // 2
        for stage, blocks in enumerate(stages(choices)):
            if stage:
                parts[f"transition{stage}"] = nn.Sequential(OrderedDict(
                    norm=norm(choices, channels), relu=nn.ReLU(True),
                    conv=convolution(channels, channels // 2, 1), pool=nn.AvgPool2d(2)))
                channels //= 2
            parts[f"denseblock{stage + 1}"] = nn.Sequential(OrderedDict(
                (f"denselayer{i + 1}", DenseLayer(choices, channels + i * growth, growth))
                for i in range(blocks)))
            channels += blocks * growth
        parts["norm5"] = norm(choices, channels)
        self.features = nn.Sequential(parts)
        self.add_head("classifier", channels)

    def body(self, images):
        return self.features(images).relu_()


def build(choices):
    return (Dense if choices["preset"] == "densenet121" else Staged)(choices)


def save(network, path, classes=None, **signal):
    """Writes the state dict untouched, with the metadata that makes it a model."""
    choices = dict(network.choices)
    count, side = choices.pop("classes"), choices["side"]
    sections = {
        "architecture": choices,
        "signal": {"rate_hz": 12000, "window": 400, "step": 200, "field": "gadf", "range": "unit",
                   "size": 400, "resized": side, **signal},
        "classes": classes or [{"name": str(i), "fault": "normal"} for i in range(count)],
    }
    metadata = {key: json.dumps(value) for key, value in sections.items()}
    save_file(network.state_dict(), path, {"format": "bearingd-model", "version": "1", **metadata})


def load(path):
    """The network of a model file, ready to evaluate."""
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
        tensors = {name: file.get_tensor(name) for name in file.keys()}
    network = build({**json.loads(metadata["architecture"]),
                     "classes": len(json.loads(metadata["classes"]))})
    for name in [name for name in tensors if name.endswith("_scale")]:
        scales, filters = tensors.pop(name), name.removesuffix("_scale")
        tensors[filters] = tensors[filters] * scales[:, None, None, None]
    network.load_state_dict({name: tensor for name, tensor in tensors.items()
                             if not name.startswith("extra.")})
    return network.eval()
