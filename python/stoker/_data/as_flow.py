"""What may be given in place of a flow."""

from typing import Any

from stoker._base.errors import UsageError
from stoker._base.values import is_instance
from stoker._data.flow import DataFlow


def as_flow(data: Any) -> DataFlow:
    """What the Trainer reads, for a flow or a torch DataLoader."""
    if isinstance(data, DataFlow):
        return data
    if is_instance(data, "torch.utils.data", "DataLoader"):
        from stoker._data.data_loader import from_data_loader

        return from_data_loader(data)
    raise UsageError(
        f"expected a DataFlow or a torch DataLoader, got {type(data).__name__}; "
        "stoker.from_items(dataset).batch(n) makes a flow of a dataset"
    )
