"""Rewrites expected.json and tiny.safetensors, which let tests check the engine without PyTorch.

    python tests/reference/write_expected.py      # needs PyTorch, NumPy and safetensors

Weights and fields come from a seeded formula that tests/unit/backprop/formula.h repeats, so only
results are stored. PyTorch works in float64. A gradient is stored as its norm and its products
with a few random vectors, any of which moves if any element does.
"""
import json
import zlib
from pathlib import Path

import numpy as np
import torch

from networks import build, design, save

HERE = Path(__file__).parent
PROBES = 3
STEPS = 4
SMALL = dict(side=45, width=16, stem_kernel=5, stem_stride=2, blocks=[1, 1, 0, 0])
TRAINING = dict(learning_rate=0.01, weight_decay=0.5)

# name: (design, windows, options of the learner)
CASES = {
    "compact": (design("compact"), 3, {}),
    "idarn34": (design("idarn34"), 2, {}),
    "resnet18": (design("resnet18", side=96), 3, {}),
    "densenet121": (design("densenet121", side=70), 3, {}),
    "cnn": (design("cnn", side=100), 3, {}),
    "spatial": (design("compact", **SMALL | dict(width=48), attention="spatial", groups=4), 3,
                dict(label_smoothing=0.1)),
    "channel": (design("compact", **SMALL, attention="channel", groups=16, stem_pool=False), 3,
                {}),
    "deep": (design("compact", side=200, width=16, blocks=[1, 2, 1, 1], stem_kernel=16,
                    stem_stride=4), 9, {}),
    "dense": (design("densenet121", **SMALL | dict(width=32, blocks=[2, 1, 0, 0]),
                     norm="group"), 3, {}),
    "adam": (design("compact", **SMALL, norm="batch"), 5, dict(optimiser="adam", **TRAINING)),
    "adamw": (design("compact", **SMALL, hidden=20), 5, dict(optimiser="adamw", **TRAINING)),
    "sgd": (design("compact", **SMALL, attention="none"), 37,
            dict(optimiser="sgd", momentum=0.9, gradient_limit=0.5, **TRAINING)),
}


def noise(name, shape):
    """Uniform in [-1, 1): SplitMix64, seeded with the name's CRC-32."""
    steps = np.arange(1, int(np.prod(shape)) + 1, dtype=np.uint64)
    z = np.uint64(zlib.crc32(name.encode())) + steps * np.uint64(0x9e3779b97f4a7c15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xbf58476d1ce4e5b9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94d049bb133111eb)
    z ^= z >> np.uint64(31)
    return torch.from_numpy((z >> np.uint64(11)) * 2.0 ** -52 - 1).reshape(shape)


def fill(network):
    for name, tensor in network.state_dict().items():
        if name.endswith("num_batches_tracked"):
            continue
        values = noise(name, tensor.shape)
        if tensor.dim() > 1:
            values *= (3 / tensor[0].numel()) ** 0.5
        elif name.endswith(("bias", "running_mean")):
            values *= 0.25
        else:
            values = 1 + 0.5 * values
            if name.endswith("weight"):
                values[4::5] *= -1  # a negative scale turns a max pool round
        tensor.copy_(values.float())
    return network


def images(network, count):
    vectors = (0.75 * noise("fields", (count, 2, 2, network.choices["side"]))).float().double()
    fields = torch.einsum("nri,nrj->nij", vectors[:, 0], vectors[:, 1])
    return fields[:, None].expand(-1, network.colours, -1, -1)


def loss_of(logits, options):
    count, classes = logits.shape
    targets = torch.arange(count) * 3 % classes
    return torch.nn.functional.cross_entropy(logits, targets,
                                             label_smoothing=options.get("label_smoothing", 0))


def rounded(tensor):
    return [float(f"{value:.7g}") for value in tensor.flatten().tolist()]


def summary(name, tensor):
    probes = noise("probe " + name, (PROBES, tensor.numel()))
    return rounded(torch.cat([tensor.norm()[None], probes @ tensor.flatten()]))


def train(network, inputs, options):
    decayed = [p for p in network.parameters() if p.dim() in (2, 4)]
    others = [p for p in network.parameters() if p.dim() not in (2, 4)]
    groups = [dict(params=decayed, weight_decay=options["weight_decay"]),
              dict(params=others, weight_decay=0)]
    kind = dict(adam=torch.optim.Adam, adamw=torch.optim.AdamW, sgd=torch.optim.SGD)
    momentum = {key: options[key] for key in ["momentum"] if key in options}
    optimiser = kind[options["optimiser"]](groups, lr=options["learning_rate"], **momentum)
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss_of(network(inputs), options).backward()
        if "gradient_limit" in options:
            torch.nn.utils.clip_grad_norm_(network.parameters(), options["gradient_limit"])
        optimiser.step()


def bfloat16_error(choices, count, options, exact):
    """How far PyTorch's own mixed precision takes the gradient, as a yardstick for ours."""
    network = fill(build(choices))
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(images(network, count).float())
    loss_of(logits.double(), options).backward()
    rough, true = (torch.cat([p.grad.flatten() for p in n.parameters()]) for n in (network, exact))
    return rounded((rough - true).norm() / true.norm())[0]


def run(choices, count, options):
    network = fill(build(choices)).double()
    inputs = images(network, count)
    case = dict(design=choices, windows=count, options=options,
                logits=rounded(network.eval()(inputs)))
    loss = loss_of(network.train()(inputs), options)
    loss.backward()
    case["loss"] = rounded(loss)[0]
    case["gradients"] = {name: [list(tensor.shape), summary(name, tensor.grad)]
                         for name, tensor in network.named_parameters()}
    case["bfloat16_error"] = bfloat16_error(choices, count, options, network)
    if "optimiser" in options:
        train(fill(network), inputs, options)
        case["steps"] = STEPS
        case["trained_logits"] = rounded(network.eval()(inputs))
    return case


def main():
    lines = [f'"{name}":' + json.dumps(run(*case), separators=(",", ":"))
             for name, case in CASES.items()]
    (HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    tiny = design("resnet18", 2, side=32, width=16, blocks=[1, 0, 0, 0], stem_kernel=3,
                  attention="channel")
    save(fill(build(tiny)), HERE / "tiny.safetensors",
         [dict(name="healthy", fault="normal"), dict(name="spall", fault="outer")])


if __name__ == "__main__":
    main()
