"""Networks: backbones, fine-tuning and export in PyTorch, and inference without it."""
