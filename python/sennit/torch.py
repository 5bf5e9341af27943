"""Importing this registers "sennit", a `torch.distributed` backend for CPU tensors.

Use the backend where you would use Gloo:

    import sennit.torch
    torch.distributed.init_process_group("sennit")
"""

import torch.distributed as dist

from ._torch.process_group import ProcessGroup

__all__: list[str] = []

dist.Backend.register_backend("sennit", ProcessGroup, devices=["cpu"])
