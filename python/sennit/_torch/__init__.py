"""The `torch.distributed` backend."""
