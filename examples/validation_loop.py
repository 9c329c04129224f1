"""A PyTorch training run whose validation loop reports every metric, with intervals.

The model's logits go in as they are, here in bfloat16. Targets of -100 are padding.

    pip install torch
    python examples/validation_loop.py
"""

import torch

import streammetrics as sm

CLASSES, FEATURES, PADDING = 20, 32, -100

torch.manual_seed(0)
centres = torch.randn(CLASSES, FEATURES)


def batches(count):
    for _ in range(count):
        targets = torch.randint(CLASSES, (256,))
        inputs = centres[targets] + 2.5 * torch.randn(256, FEATURES)
        yield inputs, targets.masked_fill(torch.rand(256) < 0.05, PADDING)


model = torch.nn.Linear(FEATURES, CLASSES)
optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
validation = list(batches(20))
metrics = sm.Multiclass(predictions="logit", top_k=5, ignore=PADDING)

for epoch in range(1, 6):
    for inputs, targets in batches(20):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), targets).backward()
        optimizer.step()

    metrics.reset()
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        for inputs, targets in validation:
            metrics.update_many(targets, model(inputs))  # the truth comes first
    print(
        f"epoch {epoch}: loss {metrics['log_loss']:.3f}, accuracy {metrics['accuracy']:.1%}, "
        f"top 5 {metrics['top_k_accuracy']:.1%}"
    )

print(metrics)
